"""The commands as a user runs them, and their output before tools that are not ours."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from jep.ledger import Entry
from jep.ledger.copying import copy
from jepkit.exporting import export, export_selection
from tests.support import require
from tests.support.cli import jepkit
from tests.support.proofs import Firm

TOOLS = Path(sys.executable).parent
GUIDE = Path(__file__).parents[3] / "docs" / "verify-without-jepkit.md"


def passes(tool, *arguments):
    return subprocess.run([TOOLS / tool, *arguments], capture_output=True).returncode == 0


@contextmanager
def witness_process(folder, log):
    command = [sys.executable, "-m", "jepkit", "witness", folder, "--log", log, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, vkey = (process.stdout.readline().split()[-1] for _ in range(2))
            yield "--witness-url", url, "--witness", vkey
        finally:
            process.kill()


def test_a_killed_witness_still_refuses_a_rollback(firm):
    copy(firm.location, old := firm.folder / "old.db")
    firm.work("acme")
    with witness_process(firm.folder / "w", firm.vkey) as witness:
        assert jepkit("cosign", firm.location, *witness, "--json").json["failures"] == []
    with witness_process(firm.folder / "w", firm.vkey) as again:
        assert "rolled back" in jepkit("cosign", old, *again, status=1).err
    assert again[3] == witness[3]
    report = jepkit("verify", firm.location, *witness[2:], "--quorum", 1, "--json").json
    assert report["witnessed"] == 23


def test_proofbundle_verifies_our_proofs_and_cosignatures(firm):
    witnesses = [part for name in "ab" for part in ("--witness-vkey", firm.cosign(name))]
    proof, event = firm.folder / "proof", firm.folder / "entry"
    jepkit("prove", firm.location, 7, "--out", proof, "--event-out", event)
    check = ["proofbundle", "verify-proof", proof, "--log-vkey", firm.vkey, *witnesses]
    check += ["--expected-origin", firm.ledger.origin, "--payload-file"]
    assert passes(*check, event, "--threshold", "2")
    assert not passes(*check, event, "--threshold", "3")
    assert not passes(*check, firm.save("other", firm.entry(6)))
    proof.write_bytes(b"\xef\xbb\xbf" + proof.read_bytes().replace(b"\n", b"\r\n"))
    assert jepkit("verify", proof, "--event", event, "--json").json["kind"] == "proof"


def test_scitt_cose_verifies_our_receipts(firm):
    id, receipt = json.loads(firm.entry(7))["id"], firm.folder / "receipt"
    jepkit("prove", firm.location, id, "--format", "cose", "--out", receipt)
    key = Ed25519PublicKey.from_public_bytes(next(iter(firm.keys)).raw)
    pem = firm.save("log.pem", key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    check = ["scitt-cose", "--receipt", receipt, "--receipt-log-pubkey", pem, "--leaf-entry-hex"]
    assert passes(*check, firm.entry(7).hex())
    assert not passes(*check, firm.entry(6).hex())


def test_a_bundle_holds_only_the_chosen_evidence_and_its_reading_is_recorded(firm):
    assert jepkit("prove", firm.location, 4, "--bundle").json["evidence"] == []
    assert firm.ledger.head().size == 18
    out = jepkit("prove", firm.location, 4, "--bundle", "--with-evidence", "--item", "output").out
    assert ("acme-balance" in out, "acme-order" in out) == (True, False)
    assert json.loads(firm.entry(19))["what"]["positions"] == [4]
    assert firm.verify(out.encode()).details["evidence"]["matched"] == 1
    assert firm.verify(out.replace("acme-balance", "acme-debt").encode()).status == "invalid"
    run = jepkit(
        "prove", firm.location, 4, "--bundle", "--with-evidence", "--classification=public"
    )
    assert run.json["evidence"] == []
    assert "withheld" in run.err


def test_growth_and_selection(firm):
    head = firm.save("head", firm.ledger.head().note)
    firm.work("acme")
    proof = firm.save("proof", jepkit("prove", firm.location, "--from", head).out.encode())
    assert "VALID: consistency proof" in jepkit("verify", proof, "--expect", head).out
    jepkit("export", firm.location, firm.folder / "out", "--engagement", "rival")
    assert "VALID: selection of 5 events" in jepkit("verify", firm.folder / "out").out


def test_mistakes_exit_with_2_and_overwrite_nothing(firm):
    before = firm.keys_file.read_bytes()
    for arguments in [], [99], [7, "--with-evidence"], [7, "--out", firm.keys_file]:
        jepkit("prove", firm.location, *arguments, status=2)
    assert firm.keys_file.read_bytes() == before


def run_guide(firm, witness, section):
    """Run the commands of one section of the guide, with no jepkit on the path."""
    require(all(map(shutil.which, ("bash", "openssl", "jq"))), "bash, openssl and jq")
    (tools := firm.folder / "bin").mkdir(exist_ok=True)
    for name in {"jep-validate", "proofbundle"}.difference(path.name for path in tools.iterdir()):
        (tools / name).symlink_to(TOOLS / name)
    [text] = [part for part in GUIDE.read_text().split("\n## ") if part.startswith(section)]
    script = "set -euo pipefail\n" + "".join(re.findall(r"```bash\n(.*?)```", text, re.DOTALL))
    paths = [tools, *(Path(shutil.which(name)).parent for name in ("openssl", "jq")), os.defpath]
    variables = {"LOG": firm.vkey, "WITNESS": witness, "PATH": os.pathsep.join(map(str, paths))}
    bash = [shutil.which("bash"), "-c", script]
    return subprocess.run(bash, cwd=firm.folder, env=variables, capture_output=True, text=True)


def test_the_guide_checks_an_export(tmp_path):
    firm = Firm(tmp_path)
    with firm.recorder:
        firm.recorder.record("clerk", {"type": "größe", "note": "a\\n b"})
        firm.anchor()
        firm.recorder.record("clerk", {"type": "second"})
        firm.recorder.record("clerk", {"type": "third"})
        witness = firm.cosign()
    export(firm.location, tmp_path / "export")
    done = run_guide(firm, witness, "An export")
    assert done.returncode == 0, done.stdout + done.stderr
    for name, old, new in (
        ("events.jsonl", firm.entry(5) + b"\n", b""),
        ("events.jsonl", b"second", b"Second"),
        ("checkpoint", b"\n5\n", b"\n4\n"),
    ):
        data = (path := tmp_path / "export" / name).read_bytes()
        path.write_bytes(data.replace(old, new))
        assert run_guide(firm, witness, "An export").returncode != 0, name
        path.write_bytes(data)
    (token := next(tmp_path.glob("export/anchors/*.tsr"))).write_bytes(
        token.read_bytes()[:-1] + b"?"
    )
    assert run_guide(firm, witness, "An export").returncode != 0


def test_the_guide_refuses_a_forged_event_under_a_good_head(firm):
    forged = firm.entry(7).replace(b"success", b"failed")
    firm.ledger.append([Entry(forged, firm.ledger.signer("clerk-of-acme").public)])
    firm.anchor()
    witness = firm.cosign()
    export(firm.location, firm.folder / "export")
    assert run_guide(firm, witness, "An export").returncode != 0
    assert "ERR_SIGNATURE_INVALID" in (firm.folder / "result.json").read_text()


def test_the_guide_checks_a_selection(firm):
    witness = firm.cosign()
    export_selection(firm.location, firm.folder / "selection", ancestors=4)
    done = run_guide(firm, witness, "A selection")
    assert done.returncode == 0, done.stdout + done.stderr
    events = firm.folder / "selection" / "events.jsonl"
    events.write_bytes(events.read_bytes().replace(firm.entry(4), firm.entry(5)))
    assert run_guide(firm, witness, "A selection").returncode != 0
