import pytest

import jep
from jep.errors import JepError
from jep.ledger import Checkpoint, cosignature
from jep.ledger.checkpoint import signature_line
from jep.ledger.cosignature import witness_key, witness_vkey
from jepkit.exporting import export
from tests.support.proofs import codes


def test_the_position_is_the_one_that_a_quorum_reached(firm):
    first = firm.cosign("first")
    firm.work("acme")
    second = firm.cosign("second")
    firm.work("acme")
    witnesses = [first, second, witness_vkey(jep.SigningKey.generate("silent").public)]
    export(firm.location, firm.folder / "export")
    for target in firm.location, firm.folder / "export":
        for quorum, position in (1, 23), (2, 18):
            report = firm.verify(target, witnesses=witnesses, quorum=quorum)
            assert (report.status, report.details["witnessed"]) == ("valid", position)
            assert f"saw events {position + 1} to 28" in " ".join(report.unproven)
        report = firm.verify(target, witnesses=witnesses)
        assert codes(report) == {"ERR_WITNESS_QUORUM"}
        assert not report.protections["witnesses"]
        assert not firm.verify(target).protections["witnesses"]


def test_the_events_that_no_witness_saw_are_named(firm):
    first = firm.cosign("first")
    report = firm.verify(firm.location, witnesses=[first])
    assert (report.notes, report.details["unwitnessed"]) == ([], 0)
    assert "a rollback to an older cosigned head would not show" in " ".join(report.unproven)
    firm.work("acme")
    second = firm.cosign("second")
    for witnesses, lacking in ([first], "none"), ([first, second], "too few"):
        report = firm.verify(firm.location, witnesses=witnesses)
        assert (report.status, report.details["unwitnessed"]) == ("valid", 5)
        [note] = report.notes
        assert note.message.startswith(f"{lacking} of your witnesses cosigned events 19 to 23")


def test_a_proof_carries_every_cosignature_of_its_head(firm):
    witnesses = [firm.cosign("first"), firm.cosign("second")]
    size = firm.work("acme")
    with firm.prover() as prover:
        assert firm.verify(prover.inclusion(7).encode(), 7, witnesses=witnesses)
        late = firm.verify(prover.inclusion(size).encode(), size, witnesses=witnesses, quorum=1)
    assert codes(late) == {"ERR_WITNESS_QUORUM"}


def test_one_key_under_two_names_counts_once(firm):
    head, seed = firm.ledger.head(), b"\7" * 32
    twins = [jep.SigningKey(seed, name) for name in ("one", "two")]
    firm.ledger.keep(head.note + b"".join(cosignature.cosign(head, key, 9) for key in twins))
    witnesses = [witness_vkey(key.public) for key in twins]
    with pytest.raises(JepError, match="1 distinct"):
        firm.verify(firm.location, witnesses=witnesses, quorum=2)
    witnesses.append(witness_vkey(jep.SigningKey.generate("silent").public))
    assert not firm.verify(firm.location, witnesses=witnesses, quorum=2)


def test_the_operators_keys_are_no_witnesses(firm):
    for key in firm.registry().signers():
        with pytest.raises(JepError, match="ledger's own"):
            firm.verify(firm.location, witnesses=[witness_vkey(jep.PublicKey("w", key.raw))])


def test_a_bad_cosignature_fails_even_beside_a_quorum(firm):
    witness, head = firm.cosign(), firm.ledger.head()
    blob = bytes.fromhex(witness.split("+")[1]) + b"\1" * 72
    firm.ledger.keep(head.note + signature_line(witness_key(witness).kid, blob))
    assert codes(firm.verify(firm.location, witnesses=[witness])) == {"ERR_COSIGNATURE_INVALID"}


def test_a_cosignature_of_another_history_does_not_count(firm):
    key, head = jep.SigningKey.generate("w"), firm.ledger.head()
    other = Checkpoint.parse(head.note.replace(b"\n18\n", b"\n17\n"))
    firm.ledger.keep(other.note + cosignature.cosign(other, key, 9))
    report = firm.verify(firm.location, witnesses=[witness_vkey(key.public)])
    assert "ERR_WITNESS_QUORUM" in codes(report)


def test_a_demand_that_means_nothing_is_refused(firm):
    witness, trace = firm.cosign(), firm.save("trace", firm.entry(1))
    for target, options in (
        (firm.location, {"quorum": 1}),
        (firm.location, {"witnesses": [witness], "quorum": 0}),
        (firm.location, {"witnesses": [firm.vkey]}),
        (trace, {"witnesses": [witness]}),
    ):
        with pytest.raises(JepError):
            firm.verify(target, **options)
