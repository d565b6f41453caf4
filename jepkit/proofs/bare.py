"""Verifying a proof that comes alone: a tlog-proof, a consistency proof or a COSE receipt."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from jep import legacy
from jep.canonical import canonicalize, digest, parse
from jep.errors import Fault, JepError
from jep.files import StrPath, read_input, read_text
from jep.keys import PublicKey
from jep.ledger import merkle
from jep.ledger.checkpoint import ED25519, Checkpoint, key_id
from jep.ledger.proofs import Consistency, Inclusion, tidy_proof
from jep.ledger.receipt import INCLUSION, Receipt
from jep.validation import validate
from jepkit.audit.batch import EXTENSIONS, describe_signatures
from jepkit.audit.options import Options
from jepkit.audit.report import Finding, Report
from jepkit.audit.scope import describe_scope
from jepkit.audit.trust import trusted_keys
from jepkit.audit.witnesses import check_quorum
from jepkit.proofs.heads import check_expected
from jepkit.traces import unwrap


class _Tree(NamedTuple):
    origin: str
    size: int
    root: bytes


def check_inclusion(path: StrPath, event: StrPath | None, options: Options, report: Report) -> None:
    spellings = _spellings(event)
    proof = Inclusion.parse(tidy_proof(read_input(path)))
    head, position, report.events = proof.head, proof.index + 1, 1
    keys = _check_head(head, options, report)
    if (entry := next(filter(proof.covers, spellings), None)) is None:
        message = "the proof does not lead from this event to the signed head"
        report.add([Finding(position, "ERR_PROOF_INVALID", message, "ledger")])
    else:
        report.proven.append(f"It holds the event {digest(entry)} at position {position}.")
        _check_event(entry, position, head.origin, options, report)
    check_expected([head], options, report)
    check_quorum([head], keys, (position, position), options, report)


def check_consistency(path: StrPath, options: Options, report: Report) -> None:
    proof = Consistency.parse(tidy_proof(read_input(path)))
    head, old = proof.head, _starting_head(proof.old, options)
    keys = _check_head(head, options, report)
    _conclude_growth(old, head.size, proof.starts_from(old.root), report)
    check_expected([head, old], options, report)
    check_quorum([head], keys, (1, head.size), options, report)


def check_receipt(path: StrPath, event: StrPath | None, options: Options, report: Report) -> None:
    receipt = Receipt.parse(read_input(path))
    if receipt.kind == INCLUSION:
        _check_inclusion_receipt(receipt, _spellings(event), options, report)
        return
    if event is not None:
        raise JepError("--event does not apply to a receipt of consistency")
    old, size = _starting_head(receipt.numbers[0], options), receipt.numbers[1]
    root = merkle.root_from_consistency(old.size, size, receipt.hashes, old.root)
    _conclude_growth(old, None, root is not None, report)
    if root and (tree := _check_root(receipt, size, [root], options, report)):
        check_expected([tree, old], options, report)
    report.unproven.append(
        f"That the later tree has {size:,} entries: a receipt does not sign that."
    )


def _check_inclusion_receipt(
    receipt: Receipt, spellings: list[bytes], options: Options, report: Report
) -> None:
    (size, index), report.events = receipt.numbers, 1
    entries = {
        root: entry
        for entry in spellings
        if (
            root := merkle.root_from_inclusion(merkle.leaf_hash(entry), index, size, receipt.hashes)
        )
    }
    if not entries:
        raise Fault("ERR_PROOF_INVALID", "the receipt's hashes do not fit its size and index")
    if not (tree := _check_root(receipt, size, list(entries), options, report)):
        return
    report.proven.append(f"It holds the event {digest(entries[tree.root])}.")
    _check_event(entries[tree.root], None, tree.origin, options, report)
    if check_expected([tree], options, report):
        report.proven.append(f"Under that head, the event's position is {index + 1}.")
    else:
        report.unproven.append(
            f"That its position is {index + 1} of {size}: a receipt signs neither size nor index."
        )


def _check_head(head: Checkpoint, options: Options, report: Report) -> list[PublicKey]:
    """Returns the trusted keys of the head's ledger."""
    origin = head.origin
    keys, source = _trusted(origin, options)
    named = [key for key in keys if head.signatures_of(origin, key_id(origin, ED25519, key.raw))]
    report.details["ledger"] = {"origin": origin, "size": head.size, "root": head.root.hex()}
    if _check_signer(keys, named, head.signed_by, origin, source, report):
        report.proven.append(
            f"The head of {head.size:,} entries of {origin} is signed by a key that you trust "
            f"(through {source})."
        )
    return keys


def _check_root(
    receipt: Receipt, size: int, roots: list[bytes], options: Options, report: Report
) -> _Tree | None:
    """A receipt names no ledger but through its `kid`. Without one, it is by whichever key fits."""

    def signed(key: PublicKey) -> bytes | None:
        return next((root for root in roots if receipt.signed_by(key, root)), None)

    kid = receipt.kid or next((key.kid for key in options.keys if signed(key)), "")
    origin = kid.rpartition("#")[0] or "the receipt's ledger"
    keys, source = _trusted(origin, options)
    named = [key for key in keys if key.kid == kid or signed(key)]
    report.details["ledger"] = {"origin": origin, "size": None, "root": None}
    signer = _check_signer(keys, named, signed, origin, source, report)
    if not (signer and (root := signed(signer))):
        return None
    report.details["ledger"]["root"] = root.hex()
    report.proven.append(
        f"A root of {origin} is signed by a key that you trust (through {source})."
    )
    return _Tree(origin, size, root)


def _trusted(origin: str, options: Options) -> tuple[list[PublicKey], str]:
    keys, source = trusted_keys(origin, options.keys)
    return [key for key in keys if key.belongs_to(origin)], source


def _check_signer(
    keys: list[PublicKey],
    named: list[PublicKey],
    signed: Callable[[PublicKey], object],
    origin: str,
    source: str,
    report: Report,
) -> PublicKey | None:
    """Of the trusted `keys`, the proof says that the `named` ones signed it."""

    def age(key: PublicKey) -> tuple[int, str]:
        return len(key.kid), key.kid  # a ledger numbers its keys: ORIGIN#1, ORIGIN#2, …

    report.protections["trusted_key"] = False
    report.details["ledger"]["trusted_through"] = None
    signer = max(filter(signed, named), key=age, default=None)
    if not named:
        cause = f"no key that you trust for {origin} signed this"
        advice = "give --keys the output of `jepkit keys`, obtained apart from this proof"
        fault = Fault("ERR_KEY_UNRESOLVED", f"{cause}: {advice}", True)
    elif signer is None:
        cause = "the ledger's key did not sign the tree that this proof leads to"
        fault = Fault("ERR_SIGNATURE_INVALID", cause)
    elif signer.revoked or signer.revoked_at is not None:
        fault = Fault("ERR_KEY_REVOKED", f"the key {signer.kid} is revoked")
    elif age(latest := max(keys, key=age)) > age(signer):
        cause = f"{signer.kid} signed this, and you trust the later key {latest.kid}"
        older = "the proof is older than that key, or was forged with the retired one"
        fault = Fault("ERR_LEDGER_KEY_SUPERSEDED", f"{cause}: {older}", True)
    else:
        report.ran("trust", "ledger")
        report.protections["trusted_key"] = True
        report.details["ledger"]["trusted_through"] = source
        return signer
    report.fault(fault, "trust")
    return None


def _spellings(event: StrPath | None) -> list[bytes]:
    """The entries that a file may stand for: an event is the same however it is indented."""
    if event is None:
        raise JepError("this proof does not hold its event: give that with --event")
    if not (text := read_text(event).strip()):
        raise JepError(f"{event} is empty")
    with suppress(Fault):
        value = parse(text)
        if unwrap(value)[1] is not None:
            raise JepError(f"{event} wraps its event in unsigned members: give the event alone")
        return [canonicalize(value), legacy.sorted_json(value), text.encode()]
    return [text.encode()]


def _check_event(
    entry: bytes, position: int | None, origin: str, options: Options, report: Report
) -> None:
    """The ledger's registry is not at hand, so only an actor that the auditor pins is checked."""
    result = validate(entry, options.keys, profile=options.rules.profile, extensions=EXTENSIONS)
    who = result.event.fields["who"] if result.event else origin
    pinned = result.key or any(key.belongs_to(who) for key in options.keys)
    report.protections["pinned_actors"] = bool(pinned and who != origin)
    report.unproven.append("When it was recorded, or that its key was not revoked before that.")
    if not result.event:  # the ledger may have taken it in under other rules
        report.unproven.append(f"That the event is valid: {result.errors[0].message}.")
    elif not report.protections["pinned_actors"]:
        report.unproven.append(
            "That the event is valid, or who signed it: give its actor's key with --keys, or ask "
            "for a bundle."
        )
    else:
        report.add(Finding.of(position, error, error.check) for error in result.errors)
        report.tally.update(result.checks.items())
        report.proven.append("The event is signed by a key that you hold.")
    describe_scope(None, "a bare proof holds no declared scope", report)
    describe_signatures(report)


def _starting_head(size: int, options: Options) -> Checkpoint:
    for head in options.expect:
        if head.size == size:
            return head
    raise JepError(f"this proof starts from a head of {size:,} entries: give that with --expect")


def _conclude_growth(old: Checkpoint, size: int | None, holds: bool, report: Report) -> None:
    report.events = size or old.size
    if not holds:
        cause = "the proof does not lead from the head you kept to the later one"
        report.fault(Fault("ERR_HEAD_MISMATCH", cause), "kept_head")
    report.proven.append(f"The later tree begins with exactly your {old.size:,} entries.")
    report.unproven.append("Anything of the events themselves: a consistency proof holds none.")
    report.unproven.append("That the later tree is the latest, or the only one to extend yours.")
