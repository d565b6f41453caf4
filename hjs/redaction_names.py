"""Which names of parameters, keys and fields announce a secret."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET = _set(
    "auth authorization bearer cookie cookies credential credentials creds cvc cvv jwt mnemonic"
    " otp passcode passwords pin pincode psk pw pwd secrets ssn totp"
)
# These count when run together with another word too, as in PGPASSWORD.
_ENDINGS = tuple(
    _set(
        "password passwd passphrase dbpass secret sessid sessionid accesskey apikey appkey authkey"
        " masterkey privatekey privkey secretkey"
    )
)
_PAIRS = {("card", "number"), ("seed", "phrase"), ("recovery", "code"), ("security", "code")}
_PAIRS |= {(site, "pat") for site in _set("azure devops gh github gitlab")}  # an access token
PHRASE_ENDS = {"key", *(second for _, second in _PAIRS)}
# A last word that makes the name one about a secret, such as token_count.
_ABOUT = _set(
    "at budget cost count counts details enabled endpoint env error expires expiry field file id"
    " ids index len length limit method mode name names path policy price provider rate required"
    " scheme scope scopes size status ttl type uri url usage used"
)
_MODEL_TOKENS = _set("bos eos first last mask max min n num pad per sep stop total unk")
_ACCESS = _set("access api auth encryption master private refresh secret session signing")
_LOOKUP_KEYS = _set(
    "cache dict foreign group idempotency index issue item lookup map object partition primary"
    " project pub public routing row s sort unique"
)

# Every secret name contains one of these, which spares most text a closer look.
STEMS = tuple(
    _set(
        "auth bearer card code cookie cred cvc cvv jwt key mnemonic otp pass pat pin psk pw secret"
        " seed sessid sessionid ssn token"
    )
)


def words(name: str) -> list[str]:
    """The words of snake_case, camelCase or Header-Case, in lower case and without digits."""
    return [word.lower() for word in _WORD.findall(name)]


def is_phrase(text: str) -> bool:
    """Whether two words are a secret name even in prose, where most that end in "key" are not."""
    first, _, second = text.lower().partition(" ")
    return (first, second) in _PAIRS or (second == "key" and first in _ACCESS)


def announces_secret(name: list[str]) -> bool:
    if not name or (len(name) > 1 and name[-1] in _ABOUT):
        return False
    if name[-1] == "pass":
        return True
    return any(map(_is_secret, ["", *name], name))


def _is_secret(before: str, word: str) -> bool:
    if word.endswith("token"):
        return before not in _MODEL_TOKENS
    if word in ("tokens", "keys"):
        return before in _ACCESS
    if word == "key":  # alone, it is far more often an index than a secret
        return bool(before) and before not in _LOOKUP_KEYS
    return word in _SECRET or word.endswith(_ENDINGS) or (before, word) in _PAIRS
