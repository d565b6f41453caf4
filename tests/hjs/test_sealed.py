import hashlib
import json
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hjs import sealed
from jep.errors import Fault

KEY = bytes(range(32))
vault = sealed.Vault(KEY)


def test_an_item_opens_by_its_specification_alone():
    item, ciphertext = vault.seal("input", b'{"a":1}', ["redacted"])
    line = AESGCM(KEY).decrypt(ciphertext[:12], ciphertext[12:], item["digest"].encode())
    assert line == vault.open(item, ciphertext)
    assert item["digest"] == "sha256:" + hashlib.sha256(line).hexdigest()
    assert item["seal"] == hashlib.sha256(ciphertext).hexdigest()[:32]
    assert list(json.loads(line).items())[1:] == [("redacted", True), ("value", {"a": 1})]


def test_equal_values_have_different_digests():
    assert vault.seal("pin", b"1234")[0]["digest"] != vault.seal("pin", b"1234")[0]["digest"]


def test_without_content_a_value_can_still_be_confirmed():
    item, ciphertext = vault.seal("input", b'"hello"', content=False)
    kept = vault.open(item, ciphertext)
    assert item["content"] is False
    assert list(json.loads(kept)) == ["salt"]
    line = kept[:-1] + b',"value":"hello"}'
    assert item["digest"] == "sha256:" + hashlib.sha256(line).hexdigest()


def test_every_changed_byte_is_noticed():
    item, ciphertext = vault.seal("input", b"1")
    for place in range(len(ciphertext)):
        edited = bytearray(ciphertext)
        edited[place] ^= 1
        with pytest.raises(Fault) as raised:
            vault.open(item, bytes(edited))
        assert not raised.value.indeterminate


def test_a_writer_cannot_seal_one_value_under_the_digest_of_another():
    item, _ = vault.seal("input", b"1")
    forged = bytes(12) + AESGCM(KEY).encrypt(bytes(12), b'{"value":2}', item["digest"].encode())
    with pytest.raises(Fault, match="does not match its digest"):
        vault.open(item | {"seal": sealed.seal_of(forged)}, forged)


def test_another_key_leaves_the_question_open():
    with pytest.raises(Fault) as raised:
        sealed.Vault(bytes(32)).open(*vault.seal("input", b"1"))
    assert raised.value.indeterminate


@pytest.mark.parametrize(
    "change",
    [
        {"classification": "secret"},
        {"subject": "alice"},
        {"expires_at": True},
        {"items": {}},
        {"items": [{"name": "input"}]},
        {"items": [7]},
    ],
)
def test_the_handler_refuses_other_shapes(change):
    body = {
        "classification": "internal",
        "subject": sealed.subject_digest(KEY, "alice"),
        "items": [vault.seal("input", b"1")[0]],
    }
    sealed.check(body, {})
    with pytest.raises(Fault):
        sealed.check(body | change, {})


def test_imports_stay_light():
    code = (
        "import sys, jepkit; assert 'jep' not in sys.modules; import hjs.sealed;"
        "assert 'cryptography' not in sys.modules; jepkit.Recorder;"
        "assert 'httpx' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
