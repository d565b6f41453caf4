"""A ledger's secrets, kept apart from it in `$JEPKIT_HOME` and filed under its origin."""

import hmac
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jep import base64url
from jep.canonical import canonicalize, parse
from jep.errors import JepError
from jep.files import create_private, read_text, sync
from jep.keys import Keys, PublicKey, key_bytes
from jep.signer import SigningKey


def home_folder() -> Path:
    if chosen := os.environ.get("JEPKIT_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("jepkit", appauthor=False)


class Home:
    """`keys/` has private keys, `trusted/` the ledger's public ones, `secret.jwk` the rest."""

    def __init__(self, origin: str) -> None:
        # An origin is read from the file under examination, so it must not steer the path.
        self.folder = home_folder() / "ledgers" / re.sub(r"[^0-9a-z]", "-", origin)[:64]

    def trusted(self) -> Keys:
        return Keys.load(*sorted(self.folder.glob("trusted/*.json")))

    def trust(self, key: PublicKey) -> None:
        path = self.folder / "trusted" / f"{key.raw.hex()}.json"
        with self._writing(path), suppress(FileExistsError):
            create_private(path, canonicalize(key.jwk() | {"jepkit_format": 1}) + b"\n")

    def private_key(self, key: PublicKey) -> SigningKey | None:
        path = self._key_file(key)
        return SigningKey.load(path, key.kid) if os.access(path, os.F_OK) else None

    def generate(self, kid: str) -> SigningKey:
        key = SigningKey.generate(kid)
        path = self._key_file(key.public)
        with self._writing(path):
            key.save(path)
        return key

    def create_secret(self) -> None:
        path = self.folder / "secret.jwk"
        secret = {"kty": "oct", "k": base64url.encode(os.urandom(32)).decode(), "jepkit_format": 1}
        with self._writing(path):
            create_private(path, canonicalize(secret) + b"\n")

    def secret(self, purpose: str) -> bytes:
        """32 bytes for one purpose, such as "evidence". They do not change when keys rotate."""
        path = self.folder / "secret.jwk"
        text = read_text(path)
        try:
            return hmac.digest(key_bytes(parse(text), "k"), purpose.encode(), "sha256")
        except (JepError, TypeError):
            raise JepError(f"{path} is damaged; restore it from a backup") from None

    def _key_file(self, key: PublicKey) -> Path:
        return self.folder / "keys" / f"{key.raw.hex()}.jwk"

    @contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            for folder in [folder for folder in reversed(path.parents) if not folder.exists()]:
                folder.mkdir(mode=0o700, exist_ok=True)
                sync(folder.parent)
            yield
        except OSError as error:
            raise JepError(f"cannot keep keys in {self.folder}: {error.strerror}") from None
