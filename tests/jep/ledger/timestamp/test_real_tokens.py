"""Tokens from public authorities, whole and damaged."""

import hashlib
import json
import pickle
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import certifi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jep.errors import Fault, JepError
from jep.ledger.timestamp import default_roots, load_certificates, verify

REFUSALS = {
    "apple-2021": "signature uses sha1",
    "bad-no-signer-comodo": "signer's certificate is neither",
    "bad-signature-sigstage": "signature does not verify",
    "microsoft-2022": "is not critical",
    "rejection": r"declined \(rejection, badAlg\): \w",
}


def certificates(file):
    return load_certificates(file.read_bytes()) if file.exists() else []


@pytest.fixture(scope="module")
def cases(shared):
    loaded = {}
    for case in json.loads((shared / "tsa/cases.json").read_text()):
        folder = shared / "tsa" / case["name"]
        loaded[case["name"]] = SimpleNamespace(
            **case,
            bytes=(folder / case["token"]).read_bytes(),
            digest=bytes.fromhex(case["imprint"] or ""),
            roots=certificates(folder / "root.pem"),
            untrusted=certificates(folder / "untrusted.pem"),
        )
    return loaded


def check(case, **changes):
    usual = {"token": case.bytes, "digest": case.digest, "roots": case.roots}
    return verify(**usual | changes, untrusted=case.untrusted)


def valid(cases):
    return [case for case in cases.values() if case.expected == "valid"]


def test_valid_cases_pass_with_their_time(cases):
    assert len(valid(cases)) == len(cases) - len(REFUSALS) == 11
    for case in valid(cases):
        assert check(case).time == datetime.fromisoformat(case.gen_time), case.name
        assert check(case, algorithm=case.hash_algorithm) == check(case)


@pytest.mark.parametrize("name", REFUSALS)
@pytest.mark.parametrize("changes", [{}, {"roots": []}], ids=["with root", "without"])
def test_other_cases_are_refused_for_the_stated_reason(cases, name, changes):
    with pytest.raises(Fault, match=REFUSALS[name]) as caught:
        check(cases[name], **changes)
    assert caught.value.code == f"ERR_TIMESTAMP_{cases[name].expected.upper()}"
    assert not caught.value.indeterminate


def test_a_root_inside_the_token_earns_no_trust(cases):
    for case in valid(cases):
        with pytest.raises(Fault) as caught:
            check(case, roots=cases["apple-2021"].roots)
        assert (caught.value.code, caught.value.indeterminate) == ("ERR_TIMESTAMP_UNTRUSTED", True)


def test_the_result_keeps_fraction_and_accuracy(cases):
    stamp = check(cases["microsoft-acs-2024"])
    assert stamp.accuracy == timedelta(milliseconds=500)
    report = json.loads(json.dumps(stamp.to_dict()))
    assert report["time"] == "2024-06-21T07:12:05.884000Z"
    assert report["latest"] == "2024-06-21T07:12:06.384000Z"
    assert report["authority"] == "Microsoft Public RSA Time Stamping Authority"
    assert report["revocation"] == "not_checked"
    assert int(report["serial"], 16) == stamp.serial


def test_an_unstated_accuracy_is_not_reported_as_zero(cases):
    stamp = check(cases["digicert-2025"])
    assert (stamp.accuracy, stamp.latest) == (None, stamp.time)


def test_the_shipped_root_is_digicert_g4(cases):
    (root,) = pickle.loads(pickle.dumps(default_roots()))
    assert hashlib.sha256(root.der).hexdigest() == (
        "552f7bdcf1a7af9e6ce672017f4f12abf77240c78e761ac203d1d9d20ac89988"
    )
    assert check(cases["digicert-2025"], roots=[root]).authority.startswith("DigiCert")


def test_a_whole_trust_store_serves_as_roots(cases):
    store = Path(certifi.where()).read_bytes()
    roots = load_certificates(store)
    assert len(roots) == store.count(b"BEGIN CERTIFICATE")
    case = cases["globalsign-2021"]
    assert check(case, roots=roots + case.roots) == check(case)


def test_pem_as_users_save_it(shared):
    pem = (shared / "tsa/dfn-2021/root.pem").read_bytes()
    saved = b"\xef\xbb\xbf" + (pem + "\n# Zürich\n".encode() + pem).replace(b"\n", b"\r\n\r\n  ")
    assert load_certificates(saved) == load_certificates(pem) * 2
    for bad, reason in [
        (b"", "no certificate"),
        (pem + pem[:-40], "certificate 2 .* damaged"),
        (pem[:100] + pem[165:], "certificate 1 .* damaged"),
    ]:
        with pytest.raises(JepError, match=reason) as caught:
            load_certificates(bad)
        assert not isinstance(caught.value, Fault)


@settings(max_examples=500)
@given(st.data())
def test_damage_is_a_fault_or_changes_nothing(cases, data):
    case = cases[data.draw(st.sampled_from([case.name for case in valid(cases)]))]
    token = bytearray(case.bytes)
    random = data.draw(st.randoms(use_true_random=True))
    for _ in range(data.draw(st.integers(1, 3))):
        # The statement is near the start and the signature near the end.
        at = random.choice([random.randrange(400), -random.randrange(700), random.randrange(9999)])
        at %= len(token)
        token[at : at + random.choice([1] * 8 + [0, 9])] = random.randbytes(1)
    other = bytes([case.digest[0] ^ 1]) + case.digest[1:]
    with pytest.raises(Fault):
        check(case, token=bytes(token).replace(case.digest, other), digest=other)
    try:
        stamp = check(case, token=bytes(token))
    except Fault as fault:
        assert fault.message.isprintable()
    else:
        assert stamp == check(case)


@given(st.binary(max_size=40))
def test_noise_is_a_fault(noise):
    for token in noise, bytes([0x30, len(noise)]) + noise:
        with pytest.raises(Fault):
            verify(token, bytes(32), [])


def test_verifying_loads_no_http_client():
    code = "import sys, jep.ledger.timestamp; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
