"""Finding secrets in text: by their shape, or by the name before them.

Every built-in pattern takes time linear in the text: a repeat is bounded, or cannot fail, or can
start only where a run of its own characters starts.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from hjs.redaction_names import STEMS, announces_secret, words

REDACTED = "[REDACTED]"
Stretch = tuple[int, int]

_LONGEST_NAME = 128

# Text without any of these matches no built-in rule.
_CLUE = re.compile(r"""[=:>"']|--|[\w-]{16}|[Bb](?i:earer|asic) | is """)

_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})"
_PROVIDERS = {
    "sk-": r"[\w-]{16,}",  # OpenAI, Anthropic and many others
    "sk_": r"\w{16,}",  # Stripe
    "rk_": r"(?:live|test)_\w{16,}",
    "whsec_": r"[\w+/=]{16,}",
    "gh": r"[pousr]_\w{20,}",  # GitHub
    "github_pat_": r"\w{20,}",
    "glpat-": r"[\w.-]{16,}",  # GitLab
    "xox": r"[abeprs]-[\w-]{10,}",  # Slack
    "xapp-": r"[\w-]{16,}",
    "AKIA": r"[0-9A-Z]{16}",  # AWS
    "ASIA": r"[0-9A-Z]{16}",
    "AIza": r"[\w-]{30,}",  # Google
    "ya29.": r"[\w.-]{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",  # Hugging Face
    "gsk_": r"\w{20,}",  # Groq
    "xai-": r"[A-Za-z0-9]{20,}",
    "pplx-": r"[A-Za-z0-9]{20,}",
    "tvly-": r"[\w-]{20,}",  # Tavily
    "r8_": r"[A-Za-z0-9]{30,}",  # Replicate
    "lsv2_": r"\w{20,}",  # LangSmith
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-": r"AgE[\w-]{30,}",
    "SG.": r"[\w-]{16,32}\.[\w-]{16,}",  # SendGrid
}
# Each row: lower-case text that a match must contain, and a pattern whose last group is the secret.
_SHAPES = [
    *(
        (start.lower(), rf"{re.escape(start)}(?<![^\W_]{re.escape(start)}){rest}")
        for start, rest in _PROVIDERS.items()
    ),
    ("eyj", rf"(?:(?<![\w-])|{_ESCAPE})eyJ[\w-]{{5,}}+(?:\.[\w-]*+){{2,4}}"),
    ("bearer", r"(?i:bearer)(?: ++|%20)(?![a-z]{1,15}(?![\w~+/=-]|\.\w))([\w.~+/=-]{6,})"),
    ("basic ", r"Basic (?![A-Z]?[a-z]*+(?![\w+/=]))([A-Za-z0-9+/]{12,}=*)"),
    ("private key", r"(?s)-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.*?(?:-----END [\w ]{1,40}-+|\Z)"),
    ("://", r"""://[^\s:/\["]*+:([^\s/"]+|(?!\d+/)[^\s@"]{1,256})@"""),
    ("://", r"://([\w-]{20,}+)@"),
    ("://", r"(?i)[?&](?:key|sig|(?:x-\w{1,8}-)?signature)=([^\s&#\"']+)"),
    ("hooks", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    ("telegram", r"api\.telegram\.org/(?:file/)?bot(\d+:[\w-]+)"),
    ("curl", r"""\s(?:-u ?|--user[ =])["']?[^\s:]{0,128}:(?!//)([^\s"']+)"""),
    ("password '", r"(?i)\b(?:with|encrypted|login) password '((?:[^']|'')*+)"),  # SQL
    ("identified by", r"(?i)identified by '((?:[^']|'')*+)"),
    (" is ", r"(?i)\b(?:password|passphrase|passcode|pin) is (?=\S{0,64}\d)(\S*[^\s.,])"),
]
# A provider's key may also follow an escape, whose last character looks like part of a word.
_AFTER_ESCAPE = "|".join(re.escape(start) + rest for start, rest in _PROVIDERS.items())
_SHAPES += [("\\", rf"\\[nrt]({_AFTER_ESCAPE})"), ("%", rf"%[0-9A-Fa-f]{{2}}({_AFTER_ESCAPE})")]

_NAME = re.compile(
    r"""(?:\\[nrt]|(?<![\w.-]))
    (?: (?P<flag>--[\w-]++)\ ++(?![-=])
      | (?P<name>[\w.-]++)
        (?: (?P<quoted>\\{0,7}["']\]?\s{0,8}(?:[:=]|,(?=\ ?b?\\{0,7}["'])))
          | \ {0,8}(?:=>?(?!=)|(?P<colon>:)(?!:|//))
          | (?P<tag>>) )
        [ \t]*+ )""",
    re.VERBOSE,
)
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
    None: re.compile(r"""(?:(?i:bearer|basic) )?(?:[^\s&"]|&(?![\w.%-]{1,64}=))*+"""),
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
        self._judged = lru_cache(4096)(self._judge)
        self.harmless: set[str] = set()  # keys that `Capture` has found to need no second look
        # A quick test, which is falsy only for text in which `find` would find nothing.
        self.suspects: Callable[[str], object] = bool if self._values else _CLUE.search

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
        if _CLUE.search(text):
            lower = text.lower()
            for hint, shape in _SHAPES:
                if hint in lower:
                    found += (m.span(m.lastindex or 0) for m in re.finditer(shape, text))
            if self._names or any(map(lower.__contains__, STEMS)):
                found += self._named_values(text)
        return found

    def _judge(self, name: str) -> bool:
        phrase = _phrase(name)
        if phrase in self._keep:
            return False
        return any(own in phrase for own in self._names) or announces_secret(phrase.split())

    def _named_values(self, text: str) -> Iterator[Stretch]:
        """The values in `password=…`, `"token": …`, `Cookie: …`, `--secret …` and the like."""
        position = 0
        while match := _NAME.search(text, position):
            position = match.end()
            if self.is_secret(match["name"] or match["flag"]):
                style = next((style for style in _BARE if style and match[style]), None)
                start, position = _value_at(text, position, _BARE[style])
                if text[start:position].lower() not in _NO_SECRET:
                    yield start, position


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
