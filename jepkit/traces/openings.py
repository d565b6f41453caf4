"""Telling a proof from a file of events, by how it begins."""

import re
import zlib
from contextlib import suppress
from typing import Literal

from jep.files import GZIP

Proof = Literal["bundle", "proof", "consistency proof", "receipt"]

OPENING_BYTES = 4096

_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_OPENINGS: dict[Proof, bytes] = {
    "bundle": _TEXT + rb'\{\s*"bundle"\s*:\s*"x-jepkit\.bundle\.',
    "proof": _TEXT + rb"c2sp\.org/tlog-proof@",
    "consistency proof": _TEXT + rb"old [0-9]+\s",
    "receipt": rb"\xd2\x84",  # CBOR tag 18 on an array of four
}


def proof_in(opening: bytes) -> Proof | None:
    if opening.startswith(GZIP):
        with suppress(zlib.error):  # whoever reads on reports the damage
            opening = zlib.decompressobj(wbits=31).decompress(opening, OPENING_BYTES)
    return next((kind for kind, form in _OPENINGS.items() if re.match(form, opening)), None)
