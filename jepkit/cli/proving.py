import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hjs.sealed import Classification, sealed_items
from jep.canonical import decode
from jep.errors import JepError
from jep.files import MAX_FILE_BYTES, create_private
from jep.ledger import Checkpoint, Ledger, read
from jepkit.cli import parameters as p
from jepkit.cli.output import complain, say, write
from jepkit.evidence import Disclosure
from jepkit.proofs import bundle as bundles
from jepkit.proofs.prover import Prover
from jepkit.review.naming import locate


def prove(
    ledger: p.LedgerLocation,
    event: Annotated[
        str | None, Argument(help="A position, an id, or the start of a hash.")
    ] = None,
    format: Annotated[
        Literal["tlog-proof", "cose"], Option(help="C2SP text, or an RFC 9942 receipt.")
    ] = "tlog-proof",
    bundle: Annotated[
        bool, Option("--bundle", help="JSON with the event, its keys, anchor and cosignatures.")
    ] = False,
    start: Annotated[
        Path | None,
        Option("--from", metavar="CHECKPOINT", help="Prove that the ledger extends this head."),
    ] = None,
    with_evidence: p.WithEvidence = False,
    classification: p.UpTo = None,
    item: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="With --with-evidence: only this, such as output. May repeat."),
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A new file for the proof.")
    ] = None,
    event_out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file for the event's exact bytes.")
    ] = None,
) -> None:
    """Prove that a ledger holds one event, or that it extends an earlier head."""
    limit, cose = p.evidence_limit(with_evidence, classification), format == "cose"
    refusals = {
        "name an event, or give --from and a head": event is None and start is None,
        "--bundle and --event-out need an event": event is None and (bundle or event_out),
        "only --bundle proves an event and --from at once": event and start and not bundle,
        "a bundle is JSON, and holds no receipt": bundle and cose,
        "only --bundle holds evidence": limit and not bundle,
        "--item limits --with-evidence, so give both": item and not limit,
        "a receipt is binary: give --out": cose and not out and sys.stdout.isatty(),
        **{f"{path} exists, and is kept": path.exists() for path in (out, event_out) if path},
    }
    for cause in filter(refusals.get, refusals):
        raise JepError(cause)
    old = Checkpoint.load(start) if start else None
    with read(ledger) as view:
        prover = Prover(view)
        if event is None and old:
            proof = prover.consistency_receipt(old) if cose else prover.consistency(old).encode()
            subject = f"that the ledger extends its first {old.size:,} events"
        else:
            position = locate(view, event or "")
            subject, entry = f"of event {position}", prover.entry(position)
            if bundle:
                excerpt = prover.excerpt([position], old)
                excerpt = excerpt._replace(events=list(excerpt.events))  # checked before any access
                lines = _evidence(ledger, prover, position, limit, item or []) if limit else []
                proof = bundles.encode(excerpt, lines)
            elif cose:
                proof = prover.inclusion_receipt(position)
            else:
                proof = prover.inclusion(position).encode()
    if len(proof) > MAX_FILE_BYTES:
        raise JepError(f"the bundle would be over {MAX_FILE_BYTES >> 20} MiB: use `jepkit export`")
    if event_out:
        _save(event_out, entry)
    if out:
        _save(out, proof)
        say(f"Wrote the proof {subject} to {out}.")
    else:
        write(proof)


def _evidence(
    ledger: str, prover: Prover, position: int, limit: Classification, names: list[str]
) -> list[bytes]:
    event = decode(prover.entry(position))
    held = [item["name"] for item in sealed_items(event)]
    for name in sorted(set(names).difference(held)):
        raise JepError(f"event {position} has no evidence {name!r}, only: {', '.join(held) or '-'}")
    with Ledger(ledger, create=False) as opened:
        disclosure = Disclosure(opened, "proof", limit, [position])
    items = disclosure.open(prover.view, position, event)
    chosen = [item for item in items if not names or item.name in names]
    for item in chosen:
        if item.line is None:
            complain(f"the evidence {item.name!r} is left out: it is {item.state}")
    return [item.line for item in chosen if item.line is not None]


def _save(path: Path, data: bytes) -> None:
    try:
        create_private(path, data)
    except OSError as error:
        raise JepError(f"cannot write {path}: {error.strerror}") from None
