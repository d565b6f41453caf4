"""What a replayed rule is given: a decision's verified evidence, and its tools' results."""

from base64 import b64decode
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NoReturn

import jep
from hjs.capture import Capture
from hjs.redaction import Redaction
from hjs.sealed import sealed_items
from jep.errors import Fault
from jepkit.event_types import CALL, READ
from jepkit.review.configurations import Configuration, Held, PolicyVersion
from jepkit.review.decisions import Dossier, Step
from jepkit.review.evidence import Evidence


class CannotTell(BaseException):
    """No `Exception`, so that a rule's own error handling lets it pass."""


@dataclass(frozen=True)
class Document:
    """`data` are the very bytes that were read: their SHA-256 is `digest`."""

    digest: str
    data: bytes
    version: str | None

    @property
    def text(self) -> str:
        return self.data.decode()


class Case:
    """Asking for anything that is not on record exactly ends the replay as "cannot tell"."""

    def __init__(
        self,
        dossier: Dossier,
        configuration: Configuration | None,
        policies: list[PolicyVersion],
        held: Held,
    ) -> None:
        self._dossier, self._configuration = dossier, configuration
        self._policies, self._held = policies, held
        self._unused = leading_up(dossier, CALL)
        self.doubt: str | None = None
        """The first thing that the rule could not be given, even if it went on without."""

    @property
    def documents(self) -> list[Document]:
        """What the decision read, in order, but for evidence of its outcome."""
        return [self._document(step) for step in cited(self._dossier)]

    @property
    def input(self) -> Any:
        return self._exact(self._evidence(self._dossier.blocks[0], "input"), "its input")

    @property
    def about(self) -> Any:
        return self._exact(self._evidence(self._dossier.blocks[0], "about"), "its business object")

    @property
    def model(self) -> str | None:
        return self._configured["model"]

    @property
    def prompt(self) -> Any:
        return self._exact(self._configured["parts"].get("prompt"), "the prompt")

    @property
    def tools(self) -> Any:
        return self._exact(self._configured["parts"].get("tools"), "the list of tools")

    @property
    def settings(self) -> Any:
        return self._exact(self._configured["parts"].get("settings"), "the settings")

    def policy(self, name: str) -> Any:
        """The content of the policy of this name that applies."""
        found = (each["content"] for each in self._policies if each["name"] == name)
        return self._exact(next(found, None), f"the policy {name}")

    def call(self, action: str, /, **arguments: object) -> Any:
        """What a tool returned for these arguments. Calling the traced tool gives the same."""
        return self.result(None, action, arguments)

    def result(self, agent: str | None, action: str, arguments: object) -> Any:
        """Each recorded call answers once, as a second call may have had another result."""
        asked = Capture(Redaction()).take(arguments)
        unclear = None
        for call in self._unused:
            if call.first.what.get("action") != action or agent not in (
                None,
                call.first.identity[0],
            ):
                continue
            given = self._evidence(call, "input")
            if flaw := flaw_of(given, "inexact"):
                unclear = f"the input of {action} at {call.first.position} {flaw}"
            elif (
                given
                and given["caveats"] == list(asked.caveats)
                and same(given["value"], asked.value)
            ):
                self._unused = [other for other in self._unused if call not in other.outward()]
                name = f"the result of {action} at {call.first.position}"
                if call.status != "success":
                    self._give_up(f"{name} is unknown: the call's status is {call.status}")
                return self._exact(self._evidence(call, "output"), name)
        return self._give_up(unclear or f"the rule called {action} in a way that was not recorded")

    def refuse(self) -> NoReturn:
        self._give_up("the rule tried to record, or to run a traced block or generator")

    @property
    def _configured(self) -> Configuration:
        return self._configuration or self._give_up("it names no configuration that is here")

    def _document(self, read: Step) -> Document:
        what, name = read.first.what, f"the document at {read.first.position}"
        match self._exact(self._evidence(read, "content"), name, "inexact"):
            case str(content):
                data = content.encode()
            case {"base64": str(encoded)}:
                data = b64decode(encoded)
            case _:
                data = b""
        if jep.digest(data) != what.get("document"):
            self._give_up(f"{name} is not stored as it was read")
        return Document(what["document"], data, what.get("version"))

    def _evidence(self, step: Step, name: str) -> Evidence | None:
        found = (self._held.get(item.position, {}).get(name) for item in step.items)
        return next(filter(None, found), None)

    def _exact(self, evidence: Evidence | None, name: str, harmless: str = "") -> Any:
        if (flaw := flaw_of(evidence, harmless)) or not evidence:
            self._give_up(f"{name} {flaw}")
        return deepcopy(evidence["value"])  # a rule must not change what the next one is given

    def _give_up(self, cause: str) -> NoReturn:
        self.doubt = self.doubt or cause
        raise CannotTell(cause)


def deciding(dossier: Dossier) -> Step:
    """The first block with an outcome. Those after it only follow the decision up."""
    for block in dossier.blocks:
        if any(item["name"] == "output" for item in sealed_items(block.items[-1].fields)):
            return block
    return dossier.blocks[-1]


def leading_up(dossier: Dossier, type: str) -> list[Step]:
    """The steps of this type that came before the outcome."""
    end = deciding(dossier).end
    return [step for step in dossier.of_type(type) if not end or step.first.position < end.position]


def cited(dossier: Dossier) -> list[Step]:
    reads = leading_up(dossier, READ)
    return [step for step in reads if step.first.what.get("role") != "outcome"]


def flaw_of(evidence: Evidence | None, harmless: str = "") -> str | None:
    """Why the evidence does not give the original value, if it does not."""
    if evidence is None:
        return "was not recorded"
    if not evidence["opened"]:
        return _CLOSED.get(evidence["state"], f"is {evidence['state']}")
    return next((_CAVEATS.get(c, f"is {c}") for c in evidence["caveats"] if c != harmless), None)


def same(one: object, other: object) -> bool:
    """As JSON, where 1 is 1.0 but not true."""
    try:
        return jep.canonicalize(one) == jep.canonicalize(other)
    except Fault:
        return False


_CLOSED = {"at hand": "is withheld", "erased": "was erased", "digest only": "was not stored"}
_CAVEATS = {
    "redacted": "was redacted",
    "truncated": "was truncated",
    "inexact": "had a type that JSON lacks",
}
