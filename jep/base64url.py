"""Unpadded base64url (RFC 7515 §2), in which each byte string has exactly one spelling."""

import pybase64

_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


def encode(data: bytes) -> bytes:
    return pybase64.urlsafe_b64encode(data).rstrip(b"=")


def decode(text: str) -> bytes:
    """Raises `ValueError` on padding, stray characters and spare bits that are not zero."""
    spelling = text.encode("ascii")
    padding = b"=" * (-len(spelling) % 4)
    data = pybase64.b64decode(spelling.translate(_TO_STANDARD) + padding, validate=True)
    if encode(data) != spelling:
        raise ValueError("not canonical base64url")
    return data
