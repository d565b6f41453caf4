"""A witness: it cosigns a head only if that extends the last one that it cosigned."""

import os
import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, Self

from jep.database import StoreError
from jep.errors import Fault, JepError
from jep.files import StrPath
from jep.keys import PublicKey
from jep.ledger import cosignature
from jep.ledger.checkpoint import ED25519, Checkpoint, is_name, key_id
from jep.ledger.merkle import EMPTY_ROOT
from jep.ledger.proofs import Consistency
from jep.ledger.store import local_folder
from jep.signer import SigningKey
from jep.sqlite import SQLite

_FORMAT = 1


class Answer(NamedTuple):
    status: HTTPStatus
    body: bytes

    @classmethod
    def refusal(cls, status: HTTPStatus, cause: object) -> "Answer":
        return cls(status, f"{cause}\n".encode())


class Witness:
    """Keeps its key and its memory in one folder. Safe for many threads and processes.

    `logs` are the keys of the ledgers to witness, each with its origin as the `kid`. Memory is by
    origin, so a ledger's new key must extend what the old one signed.
    """

    def __init__(self, folder: StrPath, logs: Sequence[PublicKey], name: str | None = None) -> None:
        key_file, state_file = Path(folder, "key.jwk"), Path(folder, "state.db")
        if name is not None and not is_name(name):
            raise JepError("a witness's name cannot be empty, or have a space or a +")
        self._logs = logs
        is_new = not key_file.exists()
        if is_new:
            local_folder(folder, "a witness").mkdir(mode=0o700, parents=True, exist_ok=True)
        self._store = SQLite(state_file, create=is_new)
        try:
            self._open(is_new)
            if is_new:  # last, so that a key never exists without its memory
                SigningKey.generate(name or f"witness/{os.urandom(8).hex()}").save(key_file)
            self._key = SigningKey.load(key_file)
            if name not in (None, self._key.kid):
                raise JepError(f"the witness in {folder} is named {self._key.kid}")
        except BaseException:
            self.close()
            raise
        self.vkey = cosignature.witness_vkey(self._key.public)

    def add_checkpoint(self, request: bytes) -> Answer:
        """Answer the body of an `add-checkpoint` request. Raises `StoreError`."""
        try:
            proof = Consistency.parse(request)
        except Fault as fault:
            return Answer.refusal(HTTPStatus.BAD_REQUEST, fault)
        head = proof.head
        if not (keys := [key for key in self._logs if key.kid == head.origin]):
            return Answer.refusal(HTTPStatus.NOT_FOUND, "this witness does not know the ledger")
        named = [k for k in keys if head.signatures_of(k.kid, key_id(k.kid, ED25519, k.raw))]
        if not (named and all(map(head.signed_by, named))):
            return Answer.refusal(HTTPStatus.FORBIDDEN, "no trusted key signed the checkpoint")
        if proof.old > head.size:
            return Answer.refusal(HTTPStatus.BAD_REQUEST, "the old size exceeds the checkpoint's")
        # Comparing and storing are one transaction, or two racing requests could fork the log.
        with self._store.transaction():
            size, root = self._last_cosigned(head.origin)
            if proof.old != size:
                return Answer.refusal(HTTPStatus.CONFLICT, size)
            if not proof.starts_from(root):
                cause = "the checkpoint does not extend the one that this witness cosigned"
                return Answer.refusal(HTTPStatus.UNPROCESSABLE_ENTITY, cause)
            self._store.execute("REPLACE INTO heads VALUES (?, ?)", (head.origin, head.note))
        return Answer(HTTPStatus.OK, cosignature.cosign(head, self._key, int(time.time())))

    def close(self) -> None:
        self._store.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, is_new: bool) -> None:
        store = self._store
        lost = f"{store.name} is missing or empty. A witness that forgot could cosign a fork"
        advice = "so start a new one, with a new key, in another folder"
        if not (is_new or store.path.exists()):
            raise StoreError(f"{lost}, {advice}")
        with store.transaction():
            [(version,)] = store.execute("PRAGMA user_version")
            if version == 0 and not is_new:
                raise StoreError(f"{lost}, {advice}")
            if version == 0:
                store.execute("CREATE TABLE heads (origin TEXT PRIMARY KEY, checkpoint BLOB)")
                store.execute(f"PRAGMA user_version={_FORMAT}")
            elif version != _FORMAT:
                raise StoreError(f"{store.name} has format {version}; this jepkit reads {_FORMAT}")

    def _last_cosigned(self, origin: str) -> tuple[int, bytes]:
        for (note,) in self._store.execute("SELECT checkpoint FROM heads WHERE origin=?", [origin]):
            head = Checkpoint.parse(note)
            return head.size, head.root
        return 0, EMPTY_ROOT
