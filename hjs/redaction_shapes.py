"""The patterns of text that give a secret away.

Every one takes time linear in the text: a repeat is bounded, or cannot fail, or can start only
where a run of its own characters starts.
"""

import re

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

# Each row: lower-case text that a match must contain, and a pattern whose last group is the secret.
# A match with a group `name` counts only if that is a secret name.
_ROWS = [
    ("eyj", rf"(?:(?<![A-Za-z0-9_-])|{_ESCAPE})eyJ(?a:[\w-]{{5,}}+(?:\.[\w-]*+){{2,4}})"),
    ("bearer", r"(?i:bearer)(?: ++|%20)(?![a-z]{1,15}(?![\w~+/=-]|\.\w))([\w.~+/=-]{6,})"),
    ("basic ", r"Basic (?![A-Z]?[a-z]*+(?![\w+/=]))([A-Za-z0-9+/]{12,}=*)"),
    ("private key", r"(?s)-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.*?(?:-----END [\w ]{1,40}-+|\Z)"),
    ("://", r"""://[^\s:/\["]*+:([^\s/"]+|(?!\d+/)[^\s@"]{1,256})@"""),
    ("://", r"://([\w-]{20,}+)@"),
    ("://", r"(?i)[?&](?:key|sig|(?:x-\w{1,8}-)?signature)=([^\s&#\"']+)"),
    ("hooks", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    ("telegram", r"api\.telegram\.org/(?:file/)?bot(\d+:[\w-]+)"),
    ("@tcp(", r":([^\s:]{1,256})@tcp\("),  # Go's address of a MySQL database
    (":\\/\\/", r""":\\/\\/[^\s:/"]*+:([^\s/"]+)@"""),  # a URL in JSON that escapes slashes
    ("curl", rf"""[\s"'](?:-u|--user){_GAP}[^\s:]{{0,128}}:(?!//)([^\s"']+)"""),
    *(
        (hint, rf"""{command}{_UP_TO_FLAG}{flag}{_ARGUMENT}""")
        for hint, command, flag in _PASSWORD_FLAGS
    ),
    ("password '", r"(?i)\b(?:with|encrypted|login) password '((?:[^']|'')*+)"),  # SQL
    ("identified by", r"(?i)identified by '((?:[^']|'')*+)"),
    (
        " is",
        r"(?i)\b(?:password|passphrase|passcode|pin)(?: for \S{1,64})? is:? "
        r"(?=\S{0,64}\d)(\S*[^\s.,])",
    ),
    (
        "password:",
        r"(?im)password:[ \t]*+\r?\n[ \t]*+(?![a-z]++\s|[#\"'])([^\s:]++)(?!\S)[ \t]*+\r?$",
    ),
    # A name and its value as two members, in JSON, YAML or XML.
    (
        "value",
        r"""(?i)(?:name|key)["']?[:=] ?["']?(?P<name>[\w./-]{1,128}+)["']?[,\s]{1,80}+"""
        rf"""["']?value["']?[:=] ?{_VALUE}""",
    ),
    ("%", r"""%(?:3F|26|5B)(?P<name>[\w.-]++)(?:%5D)?(?:%3D|=)((?:(?!%26)[^\s&"']){1,256})"""),
    ("form-data", r'name="(?P<name>[^"\n]{1,128})"\r?\n\r?\n([^\r\n]+)'),
    ("</", r"<(?:\w{1,32}:)?(?P<name>[\w.-]{1,128}+) [^<>]{1,256}+(?<!/)>([^<\s][^<\r\n]*)"),
    ("<![cdata[", r"(?s)<(?P<name>[\w.-]{1,128})><!\[CDATA\[(.{1,256}?)\]\]>"),
    ("input_value=", r"(?m)^(?P<name>[\w.-]++)\n  [^\n]{1,256}input_value=(.{1,256}), input_type"),
    ("kty", r"""["'](?:[dpqk]|d[pq]|qi)["']: ?["']([\w-]{16,})"""),  # a JWK, RFC 7518 §6
]
# These all hold a long run without a space, which most short text lacks.
_LONG_RUN = re.compile(r"[\w.+/=-]{15}")
_LONG_ROWS = [
    *(
        (start.lower(), rf"{re.escape(start)}(?<![A-Za-z0-9]{re.escape(start)}){rest}")
        for start, rest in _PROVIDERS.items()
    ),
    # A word, and then something that looks random: `API_KEY …`, `token is …`, `| password | …`.
    *(
        (word, rf"""(?i){word}(?: is| provided)?:?[ \t|*`"']{{1,40}}+{_RANDOM}""")
        for word in ("password", "secret", "token", "bearer", "api key", "api_key", "access_key")
    ),
]
# A provider's key may also follow an escape, whose last character looks like part of a word.
_AFTER_ESCAPE = "|".join(re.escape(start) + rest for start, rest in _PROVIDERS.items())
_LONG_ROWS += [
    ("\\", rf"\\[nrt]({_AFTER_ESCAPE})"),
    ("%", rf"%[0-9A-Fa-f]{{2}}({_AFTER_ESCAPE})"),
    ("\x1b", rf"\x1b\[[\d;]{{0,16}}m({_AFTER_ESCAPE})"),  # a terminal's colour
]


def _by_hint(rows: list[tuple[str, str]]) -> dict[str, list[str]]:
    return {hint: [shape for each, shape in rows if each == hint] for hint, _ in rows}


_SHORT, _ALL = _by_hint(_ROWS), _by_hint(_ROWS + _LONG_ROWS)


def matches(text: str, lower: str) -> list[re.Match[str]]:
    """Every match of a shape in `text`, of which `lower` is the lower case."""
    shapes = _ALL if _LONG_RUN.search(text) else _SHORT
    return [
        match
        for hint in filter(lower.__contains__, shapes)
        for shape in shapes[hint]
        for match in re.finditer(shape, text)
    ]
