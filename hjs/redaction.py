"""Finding secrets in text, in linear time: by their shape, or by the name before them."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from hjs.redaction_hints import Hints, Places
from hjs.redaction_names import PHRASE_ENDS, STEMS, announces_secret, is_phrase, words
from hjs.redaction_shapes import CLUE, HINTS, matches

REDACTED = "[REDACTED]"
Stretch = tuple[int, int]

_LONGEST_NAME = 128
_REACH = _LONGEST_NAME + 20  # with an escape before it

_SEPARATOR = r"""
    (?: (?P<quoted>\\{0,7}["']\]?\s{0,8}
          (?:[:=]|,(?=\ ?b?\\{0,7}["'](?![\w-]{1,64}\\{0,7}["']:))))  # a pair, not a next key
      | (?:[*`\]]{1,3}|\x1b\[[\d;]{0,16}m|&quot;)?+[ \t]{0,40}+(?:=>?(?!=)|(?P<colon>:)(?!:|//))
      | (?P<tag>>) )"""
_NAME = re.compile(
    rf"""(?:\\[nrt]|\x1b\[[\d;]{{0,16}}m|(?<![\w.-]))
    (?: (?P<flag>--[\w-]++|-(?:password|token|secret))\ ++(?![-=])
      | (?P<name>[\w.-]++){_SEPARATOR}[ \t]*+ )""",
    re.VERBOSE,
)
# What `_NAME` asks for, from one of its stems or from "--" on. Most words fail it quickly.
_NAME_GOES_ON = re.compile(
    rf"""[\w.-]{{0,{_LONGEST_NAME}}}+{_SEPARATOR}
    | --[\w-]{{1,{_LONGEST_NAME}}}+\  | (?<=-)(?:password|token|secret)\ """,
    re.VERBOSE,
)
_WORD_BEFORE = re.compile(r"([A-Za-z]+) \Z")
_QUOTED = re.compile(
    r"""\s{0,80}b?(?: "{3}(.*?)(?:"{3}|\Z) | '{3}(.*?)(?:'{3}|\Z)
                    | "((?:[^"\\]|\\.)*+) | '((?:[^'\\]|\\.)*+)
                    | \\++["']((?:[^\\]|\\++[^"'])*+) )""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = re.compile(r"\w{0,40}[(\[{]")
_NESTING = re.compile(r"""[(\[{]|[)\]}]|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""")
_BARE = {
    "quoted": re.compile(r"[^\s,}\]]*"),
    "colon": re.compile(r"[|>][+-]?(?:\r?\n[ \t][^\r\n]*)++|[^\r\n]*"),  # YAML, or a header
    "tag": re.compile(r"[^<\r\n]*"),
    None: re.compile(
        r"""(?:(?i:bearer|basic) )?(?:\\ |[^\s&"]|(?<=\w)"(?=\w)|&(?![\w.%-]{1,64}=))*+"""
    ),
}
_NO_SECRET = {"", "none", "null", "true", "false", REDACTED.lower()}


class Redaction:
    """The rules of redaction: the built-in ones, and those given here.

    `names` are further secret names: "iban" also covers `payee_iban` and `ibanNumber`. `values`
    are regular expressions; the whole match is redacted. `keep` lists names that are no secret.
    """

    def __init__(
        self,
        names: Iterable[str] = (),
        values: Iterable[str | re.Pattern[str]] = (),
        keep: Iterable[str] = (),
    ) -> None:
        if any(isinstance(rules, str) for rules in (names, values, keep)):
            raise TypeError("names, values and keep each take a list, not one string")
        self._names = [_phrase(name) for name in names]
        self._values = [re.compile(value) for value in values]
        self._keep = {_phrase(name) for name in keep}
        self._stems = {"--", *STEMS, *PHRASE_ENDS, *" ".join(self._names).split()}
        self._hints = Hints(HINTS | self._stems)
        self._judged = lru_cache(4096)(self._judge)
        self.harmless: set[str] = set()  # keys that `Capture` has found to need no second look
        # A quick test, which is falsy only for text in which `find` would find nothing.
        self.suspects: Callable[[str], object] = bool if self._values else CLUE.search

    def __reduce__(self) -> tuple[object, ...]:
        return Redaction, (self._names, self._values, self._keep)

    def is_secret(self, name: str) -> bool:
        """Whether a parameter, key or field of this name holds a secret."""
        return len(name) <= _LONGEST_NAME and self._judged(name)

    def text(self, text: str) -> str:
        """`text` without its secret-looking parts."""
        return mask(text, self.find(text))

    def find(self, text: str) -> list[Stretch]:
        """Where `text` has secret-looking parts."""
        found: list[Stretch] = []
        for rule in self._values:
            found += (match.span() for match in rule.finditer(text) if match[0])
        if places := self._hints.places(text):
            found += self._shaped(text, places)
            stems = [start for stem in places if stem in self._stems for start in places[stem]]
            found += self._named_values(text, sorted(stems))
        return found

    def shapes(self, text: str) -> list[Stretch]:
        """The parts that `find` knows by a built-in shape."""
        return self._shaped(text, self._hints.places(text))

    def _judge(self, name: str) -> bool:
        phrase = _phrase(name)
        if phrase in self._keep:
            return False
        return any(own in phrase for own in self._names) or announces_secret(phrase.split())

    def _shaped(self, text: str, places: Places) -> list[Stretch]:
        return [
            match.span(match.lastindex or 0)
            for match in matches(text, places)
            if "name" not in match.re.groupindex or self.is_secret(match["name"])
        ]

    def _named_values(self, text: str, stems: list[int]) -> Iterator[Stretch]:
        """The values in `password=…`, `"token": …`, `Cookie: …`, `--secret …` and the like."""
        position = 0
        for stem in filter(partial(_NAME_GOES_ON.match, text), stems):
            position = max(position, stem - _REACH)
            while position <= stem:
                if not (match := _NAME.search(text, position)):
                    return
                position = match.end()
                if self.is_secret(match["name"] or match["flag"]) or self._ends_phrase(match):
                    style = next((style for style in _BARE if style and match[style]), None)
                    start, position = _value_at(text, position, _BARE[style])
                    if text[start:position].lower() not in _NO_SECRET:
                        yield start, position

    def _ends_phrase(self, match: re.Match[str]) -> bool:
        """Whether the name is the second word of a secret one, as in `API key: …`."""
        if not self._names and str(match["name"]).lower() not in PHRASE_ENDS:
            return False
        start = match.start()
        before = _WORD_BEFORE.search(match.string, max(0, start - 16), start)
        phrase = f"{before[1]} {match['name']}".lower() if before else ""
        return (is_phrase(phrase) or f" {phrase} " in self._names) and self.is_secret(phrase)


def _phrase(name: str) -> str:
    return f" {' '.join(words(name)) or name} "


def _value_at(text: str, start: int, bare: re.Pattern[str]) -> Stretch:
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    end = start
    if _OPENING.match(text, start):
        depth, end = 0, len(text)
        for mark in _NESTING.finditer(text, start):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth == 0:
                end = mark.end()
                break
    rest = bare.match(text, end)
    return start, end + len(rest[0].rstrip(",;)' ") if rest else "")


def mask(text: str, stretches: list[Stretch]) -> str:
    """`text` with one marker in place of each run of overlapping stretches."""
    parts, position = [], 0
    for start, end in sorted(stretches):
        if position <= start < len(text):
            parts += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(parts) + text[position:]
