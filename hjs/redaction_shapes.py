"""The patterns of text that give a secret away.

Every one takes time linear in the text: a repeat is bounded, or cannot fail, or can start only
where a run of its own characters starts.
"""

import re
from collections.abc import Iterator
from functools import cache

from hjs.redaction_hints import Places

# Text without any of these matches no built-in rule.
CLUE = re.compile(r"""[=:>"']|[ -]-|[\w-]{16}|[Bb](?i:earer|asic) | is """)

_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)"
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
    "GOCSPX-": r"[\w-]{20,}",  # Google OAuth
    "dop_v1_": r"\w{20,}",  # DigitalOcean
    "dckr_pat_": r"[\w-]{20,}",  # Docker
    "shpat_": r"\w{20,}",  # Shopify
    "hvs.": r"[\w-]{20,}",  # Vault
    "ATATT3": r"[\w=-]{20,}",  # Atlassian
    "lin_api_": r"\w{20,}",  # Linear
    "ntn_": r"[A-Za-z0-9]{30,}",  # Notion
    "nvapi-": r"[\w-]{20,}",  # NVIDIA
    "pcsk_": r"\w{20,}",  # Pinecone
    "sbp_": r"\w{20,}",  # Supabase
    "AGE-SECRET-KEY-1": r"\w{20,}",
    "SG.": r"[\w-]{16,32}\.[\w-]{16,}",  # SendGrid
}

# Commands that take a password after a flag that does not say so, as text or as a list's repr.
_GAP = r"""(?:["'], ["']|[ =]["']?)?"""
_UP_TO_FLAG = r"""(?=[ "'])[^\n|;&]{0,200}?[ "']"""
_PASSWORD_FLAGS = [
    ("mysql", "mysql(?:dump|admin)?", "-p"),
    ("mariadb", "mariadb", "-p"),
    ("login", rf"\b(?:az|cf|docker|oc|podman|registry){_GAP}login", f"-p{_GAP}"),
    ("sshpass", "sshpass", f"-p{_GAP}"),
    ("redis-cli", "redis-cli", f"-a{_GAP}"),
]

_ARGUMENT = r"""(?:"(?!, )([^"\n]+)|'(?!, )([^'\n]+)|([^\s"']+))"""
_VALUE = r"""(?:"((?:[^"\\]|\\.)*+)|'((?:[^'\\]|\\.)*+)|([^\s,}]++))"""
_RANDOM = r"(?=[\w+/-]{0,64}\d)(?=[\w+/-]{0,64}[A-Za-z])([\w+/-]{16}[\w+/=.-]*(?<!\.))"
_AFTER_ESCAPE = "|".join(re.escape(start) + rest for start, rest in _PROVIDERS.items())
_NAME_AND_VALUE = (  # as two members, in JSON, YAML or XML
    r"""(?i)(?:name|key)["']?[:=] ?["']?(?P<name>[\w./-]{1,128}+)["']?[,\s]{1,80}+"""
    rf"""["']?value["']?[:=] ?{_VALUE}"""
)

# Each row: a hint in lower case, and a pattern whose last group is the secret. A match with a group
# `name` counts only if that is a secret name. Here a match begins with its hint.
_BEGINNING_WITH = [
    *(
        (start.lower(), rf"(?<![A-Za-z0-9]){re.escape(start)}{rest}")
        for start, rest in _PROVIDERS.items()
    ),
    ("eyj", rf"(?:(?<![A-Za-z0-9_-])|{_ESCAPE})eyJ(?a:[\w-]{{5,}}+(?:\.[\w-]*+){{2,4}})"),
    ("bearer", r"(?i:bearer)(?: ++|%20)(?![a-z]{1,15}(?![\w~+/=-]|\.\w))([\w.~+/=-]{6,})"),
    ("basic ", r"Basic (?![A-Z]?[a-z]*+(?![\w+/=]))([A-Za-z0-9+/]{12,}=*)"),
    ("://", r"""://[^\s:/\["]*+:([^\s/"]+|(?!\d+/)[^\s@"]{1,256})@"""),
    ("://", r"://([\w-]{20,}+)@"),
    *(
        (mark + start, r"(?i)[?&](?:key|sig|(?:x-\w{1,8}-)?signature)=([^\s&#\"']+)")
        for mark in "?&"
        for start in ("key=", "sig", "x-")
    ),
    (":\\/\\/", r""":\\/\\/[^\s:/"]*+:([^\s/"]+)@"""),  # a URL in JSON that escapes slashes
    ("identified by", r"(?i)identified by '((?:[^']|'')*+)"),  # SQL
    *(
        (word, rf"(?i)\b{word}(?: for \S{{1,64}})? is:? (?=\S{{0,64}}\d)(\S*[^\s.,])")
        for word in ("password", "passphrase", "passcode", "pin")
    ),
    # A word, and then something that looks random: `API_KEY …`, `token is …`, `| password | …`.
    *(
        (word, rf"""(?i){word}(?: is| provided)?:?[ \t|*`"']{{1,40}}+{_RANDOM}""")
        for word in ("password", "secret", "token", "bearer", "api key", "api_key", "access_key")
    ),
    (
        "password:",
        r"(?im)password:[ \t]*+\r?\n[ \t]*+(?![a-z]++\s|[#\"'])([^\s:]++)(?!\S)[ \t]*+\r?$",
    ),
    *((word + mark, _NAME_AND_VALUE) for word in ("name", "key") for mark in "\"':="),
]
# These search the whole of a text that has their hint anywhere.
_GIVEN = [
    # A provider's key may also follow an escape, whose last character looks like part of a word.
    ("\x1b", rf"\x1b\[[\d;]{{0,16}}m({_AFTER_ESCAPE})"),  # a terminal's colour
    ("\\", rf"\\[nrt]({_AFTER_ESCAPE})"),
    ("%", rf"%[0-9A-Fa-f]{{2}}({_AFTER_ESCAPE})"),
    ("%", r"""%(?:3F|26|5B)(?P<name>[\w.-]++)(?:%5D)?(?:%3D|=)((?:(?!%26)[^\s&"']){1,256})"""),
    ("private key", r"(?s)-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.*?(?:-----END [\w ]{1,40}-+|\Z)"),
    ("hooks", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    ("telegram", r"api\.telegram\.org/(?:file/)?bot(\d+:[\w-]+)"),
    ("@tcp(", r":([^\s:]{1,256})@tcp\("),  # Go's address of a MySQL database
    ("curl", rf"""[\s"'](?:-u|--user){_GAP}[^\s:]{{0,128}}:(?!//)([^\s"']+)"""),
    *(
        (hint, rf"""{command}{_UP_TO_FLAG}{flag}{_ARGUMENT}""")
        for hint, command, flag in _PASSWORD_FLAGS
    ),
    ("password '", r"(?i)\b(?:with|encrypted|login) password '((?:[^']|'')*+)"),  # SQL
    ("form-data", r'name="(?P<name>[^"\n]{1,128})"\r?\n\r?\n([^\r\n]+)'),
    ("</", r"<(?:\w{1,32}:)?(?P<name>[\w.-]{1,128}+) [^<>]{1,256}+(?<!/)>([^<\s][^<\r\n]*)"),
    ("<![cdata[", r"(?s)<(?P<name>[\w.-]{1,128})><!\[CDATA\[(.{1,256}?)\]\]>"),
    ("input_value=", r"(?m)^(?P<name>[\w.-]++)\n  [^\n]{1,256}input_value=(.{1,256}), input_type"),
    ("kty", r"""["'](?:[dpqk]|d[pq]|qi)["']: ?["']([\w-]{16,})"""),  # a JWK, RFC 7518 §6
]
HINTS = frozenset(hint for hint, _ in _BEGINNING_WITH + _GIVEN)


def matches(text: str, places: Places) -> Iterator[re.Match[str]]:
    """Every match of a shape in `text`, given where the hints are."""
    for hint, starts in places.items():
        for shape in _compiled(hint, True):
            end = 0
            for start in starts:
                if start >= end and (match := shape.match(text, start)):
                    end = match.end()
                    yield match
        for shape in _compiled(hint, False):
            yield from shape.finditer(text)


@cache
def _compiled(hint: str, at_hint: bool) -> list[re.Pattern[str]]:
    rows = _BEGINNING_WITH if at_hint else _GIVEN
    return [re.compile(shape) for each, shape in rows if each == hint]
