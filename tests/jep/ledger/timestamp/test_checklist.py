"""For each step of spec_notes/rfc3161.md, tokens that only that step refuses."""

import hashlib
from datetime import timedelta

import pytest
from asn1crypto import cms, core
from asn1crypto.x509 import GeneralName
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from jep.errors import Fault
from jep.ledger.timestamp import load_certificates, verify
from jep.ledger.timestamp.response import Response
from jep.ledger.timestamp.signatures import Scheme
from tests.jep.ledger.timestamp.forge import CA, DIGEST, STAMPING, TIME, YEAR, Party, party, token
from tests.support.tsa import make_certificates, openssl, openssl_authority

ROOT = party("CN=Root", None, CA)
SIGNER = party("CN=Signer", ROOT, STAMPING)
UNKNOWN = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999.9"), b"\x05\x00")
CODE_SIGNING = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING])
ENCIPHERING = x509.KeyUsage(False, False, True, *[False] * 6)


def check(data, digest=DIGEST, roots=(ROOT,), **options):
    return verify(data, digest, [root.loaded for root in roots], **options)


def refused(reason, data, code="INVALID", **options):
    with pytest.raises(Fault, match=reason) as caught:
        check(data, **options)
    assert caught.value.code == f"ERR_TIMESTAMP_{code}"
    assert caught.value.indeterminate == (code == "UNTRUSTED")


def through(*critical, name="CN=Signer", names=(), **options):
    """A token whose path has one intermediate, made with these arguments."""
    middle = party("CN=Middle", ROOT, *critical, **options)
    return token(party(name, middle, STAMPING, plain=names), middle)


def test_status():
    def response(status, granted=None, **more):
        return Response({"status": {"status": status, **more}, "token": granted}).dump()

    good = cms.ContentInfo.load(token(SIGNER))
    assert check(response(0, good)) == check(response(1, good)) == check(good.dump())
    refused("holds no token", response(0))
    refused("damaged", response(9, good))
    refused("waiting", response(3, good), "REJECTED")
    both = response(2, fail_info={"bad_request", "system_failure"}, status_string=["\x1b[2Jok\n"])
    refused(r"badRequest, systemFailure\): \\x1b\[2Jok\\n", both, "REJECTED")


def test_step_1_structure():
    refused("not CMS SignedData", cms.ContentInfo({"content_type": "data", "content": b"x"}).dump())
    refused("0 signers", token(SIGNER, copies=0))
    refused("2 signers", token(SIGNER, copies=2))
    plain = {"encap_content_info": {"content_type": "data", "content": b"x"}}
    refused("not a TSTInfo", token(SIGNER, signed_data=plain))
    refused("version 1", token(SIGNER, info={"version": 2}))
    extension = {"extn_id": "2.999.9", "extn_value": b""}
    assert check(token(SIGNER, info={"extensions": [extension]})).time == TIME
    refused("2.999.9", token(SIGNER, info={"extensions": [extension | {"critical": True}]}))
    refused("damaged", token(SIGNER) + b"\0")
    refused("the limit is", bytes(65537))


def test_step_1_time_and_accuracy():
    stamp = check(token(SIGNER, info={"accuracy": {"seconds": 1, "millis": 2, "micros": 3}}))
    assert stamp.latest == TIME + timedelta(seconds=1.002003)
    refused("negative", token(SIGNER, info={"accuracy": {"seconds": -60}}))
    refused("damaged", token(SIGNER, info={"accuracy": {"seconds": 10**12}}))
    local = core.GeneralizedTime(contents=b"20200601120000")
    refused("damaged", token(SIGNER, info={"gen_time": local}))


def test_step_2_imprint():
    def stamping(name, digest):
        imprint = {"hash_algorithm": {"algorithm": name}, "hashed_message": digest}
        return token(SIGNER, info={"message_imprint": imprint})

    assert check(stamping("sha384", bytes(48)), bytes(48)).time == TIME
    refused("stamps the digest", token(SIGNER), digest=bytes(32))
    refused("sha256, not sha512", token(SIGNER), algorithm="sha512")
    refused("has 32 bytes", stamping("sha512", DIGEST))
    refused("sha3_256", stamping("sha3_256", DIGEST))
    refused("sha1", stamping("sha1", bytes(20)), digest=bytes(20), algorithm="sha1")


def test_step_3_nonce():
    stamped = token(SIGNER, info={"nonce": 5})
    assert check(stamped, nonce=5) == check(stamped)
    refused("nonce", stamped, nonce=6)
    refused("nonce", token(SIGNER), nonce=0)


def test_step_4_signer():
    bare = token(SIGNER, signed_data={"certificates": None})
    refused("neither", bare)
    assert check(bare, untrusted=[SIGNER.loaded]) == check(bare, roots=[SIGNER])
    key_id = {"subject_key_identifier": SIGNER.asn1.key_identifier}
    assert check(token(SIGNER, signer_info={"sid": key_id})).authority == "Signer"
    refused("neither", token(SIGNER, signer_info={"sid": {"subject_key_identifier": b"other"}}))


def test_step_5_attributes():
    refused("no signed attributes", token(SIGNER, signer_info={"signed_attrs": None}))
    refused("contentType", token(SIGNER, attributes={"content_type": ["data"]}))
    refused("contentType", token(SIGNER, attributes={"content_type": []}))
    refused("several values", token(SIGNER, attributes={"content_type": ["tst_info", "data"]}))
    refused("messageDigest", token(SIGNER, attributes={"message_digest": []}))
    refused("messageDigest", token(SIGNER).replace(b"20200601120000.25Z", b"20200501120000.25Z"))


def test_step_6_signing_certificate():
    def pinned(*entries, version="_v2"):
        return token(SIGNER, attributes={f"signing_certificate{version}": [{"certs": entries}]})

    def issued(issuer, serial):
        names = [GeneralName("directory_name", issuer.asn1.subject)]
        return right | {"issuer_serial": {"issuer": names, "serial_number": serial}}

    right, serial = {"cert_hash": SIGNER.asn1.sha256}, SIGNER.x509.serial_number
    sha512 = hashlib.sha512(SIGNER.asn1.dump()).digest()
    assert check(pinned({"hash_algorithm": {"algorithm": "sha512"}, "cert_hash": sha512}))
    assert check(pinned(issued(ROOT, serial)))
    refused("no signingCertificate", token(SIGNER, attributes={"signing_certificate_v2": []}))
    refused("another certificate", pinned({"cert_hash": ROOT.asn1.sha256}, right))
    refused("another certificate", pinned({"cert_hash": ROOT.asn1.sha1}, version=""))
    refused("another certificate", pinned(issued(ROOT, serial + 1)))
    refused("another certificate", pinned(issued(SIGNER, serial)))
    refused("md5", pinned(right | {"hash_algorithm": {"algorithm": "md5"}}))
    twin = party("CN=Twin", ROOT, STAMPING, key=SIGNER.key, serial=serial)
    swapped = token(SIGNER, signed_data={"certificates": [twin.asn1]})
    refused("another certificate", swapped)
    assert check(swapped, untrusted=[SIGNER.loaded]).authority == "Signer"


def test_step_7_signature():
    def claiming(name):
        return token(SIGNER, signer_info={"signature_algorithm": {"algorithm": name}})

    refused("does not verify", token(SIGNER._replace(key=ROOT.key)))
    refused("does not verify", claiming("sha256_rsa"))
    refused("sha1, which is not accepted", claiming("sha1_ecdsa"))
    refused("2.999.9, which is not accepted", claiming("2.999.9"))


def test_step_7_attributes_of_any_length_are_not_re_sorted():
    for size in range(256):  # One of these makes the length end in 0x80.
        padded = token(SIGNER, attributes={"2.999.9": [core.OctetString(bytes(256 + size))]})
        assert check(padded).time == TIME


def test_weak_keys():
    for key in rsa.generate_private_key(65537, 1024), ec.generate_private_key(ec.SECP192R1()):
        refused("'Signer' needs", token(party("CN=Signer", ROOT, STAMPING, key=key)))
        refused("'Middle' needs", through(CA, key=key))


def test_step_8_purpose():
    def signing(*critical, **options):
        return token(party("CN=Signer", ROOT, *critical, **options))

    refused("timeStamping alone", signing())
    refused("timeStamping alone", signing(x509.ExtendedKeyUsage([*STAMPING, *CODE_SIGNING])))
    refused("not critical", signing(plain=[STAMPING]))
    refused("does not allow signing", signing(STAMPING, ENCIPHERING))
    assert check(signing(STAMPING, x509.KeyUsage(False, True, *[False] * 7)))


def test_step_9_trust():
    refused("no path", token(SIGNER, ROOT), "UNTRUSTED", roots=[])
    refused("no path", token(SIGNER, ROOT), "UNTRUSTED", roots=[party("CN=Root", None, CA)])
    refused("no path", token(SIGNER), "UNTRUSTED", roots=[], untrusted=[ROOT.loaded])
    shouting = token(party("CN=\x1b[2J", ROOT, STAMPING))
    refused(r"'\\x1b\[2J'", shouting, "UNTRUSTED", roots=[])


def test_step_9_issuers():
    assert check(through(CA, plain=[STAMPING, UNKNOWN]))
    refused("not a CA", through())
    refused("not a CA", through(x509.BasicConstraints(False, None)))
    refused("not a CA", token(party("CN=Child", SIGNER, STAMPING)), roots=[SIGNER])
    refused("keyCertSign", through(CA, ENCIPHERING))
    refused("other than timeStamping", through(CA, plain=[CODE_SIGNING]))
    refused("'Middle' has the unknown critical", through(CA, UNKNOWN))
    refused("'Signer' has the unknown", token(party("CN=Signer", ROOT, STAMPING, UNKNOWN)))


def test_step_9_path_length():
    def under(name):
        lower = party(name, last, CA)
        return token(party("CN=Signer", lower, STAMPING), lower, last)

    last = party("CN=Last", ROOT, x509.BasicConstraints(True, 0))
    refused("path length", under("CN=Lower"))
    assert check(under("CN=Last"))  # The same CA, with a new key.


def test_step_9_name_constraints():
    acme = [x509.DirectoryName(x509.Name.from_rfc4514_string("O=Acme"))]
    only, never = x509.NameConstraints(acme, None), x509.NameConstraints(None, acme)
    assert check(through(CA, only, name="CN=Signer,O=Acme"))
    assert check(through(CA, never, name="CN=Signer,O=Other"))
    refused("name constraints", through(CA, plain=[only], name="CN=Signer,O=Other"))
    refused("name constraints", through(CA, never, name="CN=Signer,O=ACME"))
    hosts = x509.NameConstraints([x509.DNSName("a.example")], None)
    assert check(through(CA, hosts))
    host = x509.SubjectAlternativeName([x509.DNSName("b.example")])
    refused("name constraints", through(CA, hosts, names=[host]))


def test_step_9_search_is_bounded():
    loop = party("CN=Loop", None, CA)
    maze = [party("CN=Loop", loop, CA, key=loop.key) for _ in range(30)]
    refused("over 100 links", token(party("CN=Signer", loop, STAMPING), *maze))


def test_step_10_validity_at_the_stamped_time():
    assert check(token(SIGNER)).time == TIME  # Every certificate here expired in 2021.
    for start in TIME - 3 * YEAR, TIME + YEAR:
        late = token(party("CN=Signer", ROOT, STAMPING, start=start))
        refused("'Signer' is valid from", late)
        refused("'Signer' is valid from", late, roots=[])
        refused("'Middle' is valid from", through(CA, start=start))
        old_root = party("CN=Root", None, CA, key=ROOT.key, start=start)
        refused("'Root' is valid from", token(SIGNER), roots=[old_root])
        assert check(token(SIGNER), roots=[old_root, ROOT])


PSS = "rsa_padding_mode:pss"
BOUND = "-pkeyopt rsa_pss_keygen_md:sha384 -pkeyopt rsa_pss_keygen_mgf1_md:sha384"


def cms_token(folder, options):
    """OpenSSL's statement, signed by `openssl cms` with the certificates in `folder`."""
    with openssl_authority(folder / "statement") as authority:
        query = openssl(folder, f"ts -query -sha256 -digest {DIGEST.hex()}")
        stamped = cms.ContentInfo.load(authority.reply(query, "-token_out"))
    (folder / "info").write_bytes(bytes(stamped["content"]["encap_content_info"]["content"]))
    data = openssl(
        folder,
        "cms -sign -binary -nodetach -cades -in info -outform DER -signer signer.pem "
        f"-inkey signer.key -econtent_type 1.2.840.113549.1.9.16.1.4 {options}",
    )
    return data, load_certificates((folder / "root.pem").read_bytes())


@pytest.mark.parametrize(
    ("key", "signing", "options"),
    [
        ("rsa:2048", f"-sigopt {PSS}", f"-md sha512 -keyopt {PSS} -keyopt rsa_mgf1_md:sha256"),
        ("rsa-pss", "", f"-md sha256 -keyopt {PSS}"),
        (f"rsa-pss {BOUND}", "-sha384", f"-md sha384 -keyopt {PSS}"),
        ("ec -pkeyopt ec_paramgen_curve:P-521", "-sha512", "-md sha384 -keyid -stream"),
    ],
    ids=["PSS", "PSS-typed keys", "keys bound to PSS parameters", "key id and indefinite length"],
)
def test_tokens_signed_by_openssl_cms(tmp_path, key, signing, options):
    make_certificates(tmp_path, f"-newkey {key}", signing)
    data, roots = cms_token(tmp_path, options)
    assert verify(data, DIGEST, roots).authority == "test-signer"
    signature = cms.ContentInfo.load(data)["content"]["signer_infos"][0]["signature"].native
    with pytest.raises(Fault, match="does not verify"):
        verify(data.replace(signature, signature[:-1] + bytes([signature[-1] ^ 1])), DIGEST, roots)


def test_a_pss_typed_key_keeps_to_its_parameters(tmp_path):
    make_certificates(tmp_path, f"-newkey rsa-pss {BOUND}", "-sha384")
    pem = (tmp_path / "signer.pem").read_bytes()
    key = load_pem_private_key((tmp_path / "signer.key").read_bytes(), None)
    certificate = x509.load_pem_x509_certificate(pem)
    refused("does not verify", token(Party(key, certificate)))  # PKCS#1 v1.5
    public = load_certificates(pem)[0].key
    for name, hash_, allowed in (
        ("sha384", hashes.SHA384(), True),
        ("sha256", hashes.SHA256(), False),
    ):
        signature = key.sign(b"x", padding.PSS(padding.MGF1(hash_), 48), hash_)
        assert public.verifies(signature, b"x", Scheme("rsassa_pss", name, name, 48)) == allowed


def test_step_9_a_link_signed_with_sha1(tmp_path):
    make_certificates(tmp_path, signing="-sha1")
    data, roots = cms_token(tmp_path, "-md sha256")
    with pytest.raises(Fault, match="sha1, which is too weak"):
        verify(data, DIGEST, roots)
