"""Finding secrets that are known already, wherever they come back."""

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from hjs.redaction import Stretch

_FEW = 128  # up to so many, it is quickest to look for each in turn
_PREFIX = 4  # a secret shorter than this counts only as a whole word
_EFFORT = 1 << 27  # characters compared, where each comparison counts for at least _COMPARISON
_COMPARISON = 64


def spellings(secret: str) -> set[str]:
    """The forms in which a secret tends to come back: as it is, escaped, or in a URL."""
    if secret.isascii() and secret.isalnum():
        return {secret}
    raw = secret.encode(errors="replace")
    forms = {secret.strip(), repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1]}
    return (forms | {quote(raw), quote(raw, safe=""), quote_plus(raw), unquote(secret)}) - {""}


class Known:
    """Searches texts for a fixed set of secrets, in time that does not grow with their number.

    Many secrets that begin alike can defeat that. It then gives up, and finds each text whole.
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = frozenset(secrets)
        self._effort = _EFFORT
        self._lengths: dict[str, set[int]] = {}  # of the secrets with each beginning
        if len(self.secrets) > _FEW:
            for secret in self.secrets:
                self._lengths.setdefault(secret[:_PREFIX], set()).add(len(secret))
        self._widths = {len(prefix) for prefix in self._lengths}

    def find(self, text: str) -> list[Stretch]:
        found = self._by_beginning(text) if self._lengths else self._one_by_one(text)
        counted = [
            (start, end)
            for start, end in found
            if end - start >= _PREFIX
            or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        ]
        return counted if self._effort > 0 else [(0, len(text))]

    def _one_by_one(self, text: str) -> Iterator[Stretch]:
        for secret in filter(text.__contains__, self.secrets):
            start = text.find(secret)
            while start >= 0:
                yield start, start + len(secret)
                start = text.find(secret, start + len(secret))

    def _by_beginning(self, text: str) -> Iterator[Stretch]:
        for width in self._widths:
            for start in range(len(text) - width + 1):
                for length in self._lengths.get(text[start : start + width], ()):
                    self._effort -= _COMPARISON + length
                    if self._effort <= 0:
                        return
                    if start + length <= len(text) and text[start : start + length] in self.secrets:
                        yield start, start + length
