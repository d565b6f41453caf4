import json
import os
import shutil
import subprocess

import pytest

import jep
from tests.support import require
from tests.support.core import KEY, SEED, b64, unsigned, verdict

JWK = KEY.public_jwk()
EVENT = jep.sign(unsigned(), KEY)
RSA = {"kty": "RSA", "n": "AQAB", "e": "AQAB"}


def as_an_editor_saves(text):
    lines = ["", *(f"  {line}" for line in text.split("\n")), ""]
    return "\r\n".join(lines).encode("utf-8-sig")


def openssl(*arguments):
    require(shutil.which("openssl"), "openssl")
    return subprocess.check_output(["openssl", *arguments])


@pytest.mark.parametrize(
    "document",
    [
        JWK,
        {KEY.kid: JWK},
        {KEY.kid: [jep.SigningKey.generate(KEY.kid).public_jwk(), JWK]},
        {"keys": [RSA, RSA | {"kid": "rsa"}, JWK | {"use": "sig", "alg": "EdDSA"}]},
    ],
)
def test_public_key_files(tmp_path, document):
    path = tmp_path / "keys.json"
    path.write_bytes(as_an_editor_saves(json.dumps(document, indent=2)))
    keys = jep.Keys.load(path)
    assert jep.validate(EVENT, keys).key == KEY.public
    assert list(jep.Keys(keys.to_dict())) == list(keys)
    assert "None" not in keys


def test_keys_may_be_added_to_the_end_of_a_file(tmp_path):
    keys = [KEY, jep.SigningKey.generate("}\n{"), jep.SigningKey.generate("c#1")]
    printed = [json.dumps({key.kid: key.public_jwk()}, indent=2) for key in keys]
    (tmp_path / "keys.json").write_text("\n".join(printed))
    assert list(jep.Keys.load(tmp_path / "keys.json")) == [key.public for key in keys]


@pytest.mark.parametrize("change", [RSA, {"crv": "X25519"}, {"use": "enc"}, {"key_ops": []}])
def test_a_key_for_another_purpose_verifies_nothing(change):
    assert verdict(jep.validate(EVENT, jep.Keys(JWK | change))) == "invalid ALG_KEY_TYPE_MISMATCH"


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "not valid JSON"),
        (b"[]", "expected a"),
        (b'{}\n{"k": ', "object 2: not valid JSON"),
        (b'{"k": 1}', "not a JWK object"),
        (b'{"keys": [null]}', "not a JWK object"),
        (b"-----BEGIN PUBLIC KEY-----", "this is PEM"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (json.dumps(JWK | {"kid": None}).encode(), "no kid"),
        (json.dumps(JWK | {"x": 5}).encode(), "32 bytes"),
        (json.dumps(JWK | {"actors": "a"}).encode(), "array of names"),
        (json.dumps(JWK | {"revoked_at": "2025-01-01"}).encode(), "Unix seconds"),
    ],
)
def test_a_bad_public_key_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "keys.json").write_bytes(content)
    with pytest.raises(jep.JepError, match=rf"keys\.json.*{cause}"):
        jep.Keys.load(tmp_path / "keys.json")


@pytest.mark.parametrize("name", ["key.json", "key.pem"])
@pytest.mark.parametrize("kid", ["a#1", " 👩\u200d💻: 100%41\n-----BEGIN X "])
def test_private_keys_survive_a_file_and_an_editor(tmp_path, name, kid):
    key, path = jep.SigningKey.generate(kid), tmp_path / name
    key.save(path)
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(jep.JepError, match="never overwritten"):
        KEY.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert jep.SigningKey.load(path).public == key.public
    path.write_bytes(as_an_editor_saves(path.read_text("utf-8")))
    assert jep.SigningKey.load(path).public == key.public


def test_pem_crosses_to_and_from_openssl(tmp_path):
    ours, theirs = tmp_path / "ours.pem", tmp_path / "theirs.pem"
    KEY.save(ours)
    openssl("genpkey", "-algorithm", "ed25519", "-out", theirs)
    for path, key in ((ours, KEY), (theirs, jep.SigningKey.load(theirs, "k"))):
        assert openssl("pkey", "-in", path, "-pubout", "-outform", "DER")[-32:] == key.public.raw
    with pytest.raises(jep.JepError, match="states no kid"):
        jep.SigningKey.load(theirs)


@pytest.mark.parametrize(
    "options, cause",
    [(["x25519"], "not an Ed25519"), (["ed25519", "-aes256", "-pass", "pass:abcd"], "unencrypted")],
)
def test_pem_of_other_kinds_is_refused(tmp_path, options, cause):
    openssl("genpkey", "-out", tmp_path / "key.pem", "-algorithm", *options)
    with pytest.raises(jep.JepError, match=cause):
        jep.SigningKey.load(tmp_path / "key.pem", "k")


@pytest.mark.parametrize(
    "members, cause",
    [
        ({}, "not a private"),
        ({"d": b64(SEED) + "="}, "32 bytes"),
        ({"d": b64(SEED), "x": b64(bytes(32))}, "does not belong"),
        ({"d": b64(SEED), "jepkit_format": 2}, "upgrade"),
    ],
)
def test_a_bad_private_jwk_is_refused_without_being_shown(tmp_path, members, cause):
    (tmp_path / "key.json").write_text(json.dumps(JWK | members))
    with pytest.raises(jep.JepError, match=cause) as caught:
        jep.SigningKey.load(tmp_path / "key.json")
    assert b64(SEED) not in str(caught.value)


def test_missing_places_are_named(tmp_path):
    for action in (jep.Keys.load, jep.SigningKey.load, KEY.save):
        with pytest.raises(jep.JepError, match=r"cannot .*absent"):
            action(tmp_path / "absent" / "key.json")
