"""Offline verification of a token. The numbered steps are those of spec_notes/rfc3161.md."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from asn1crypto import cms, core, tsp

from jep.ledger.timestamp.certificates import (
    Certificate,
    read_certificate,
    read_general_name,
    read_name,
)
from jep.ledger.timestamp.paths import check_certificate, check_path
from jep.ledger.timestamp.reading import SET, as_received, invalid, moment, parsing, printable
from jep.ledger.timestamp.response import unwrap
from jep.ledger.timestamp.signatures import STRONG_HASHES, Scheme

_HASH_OF_LENGTH = {hash_.digest_size: name for name, hash_ in STRONG_HASHES.items()}


@dataclass(frozen=True)
class Timestamp:
    """A trusted authority's word that a digest existed by `latest`. Revocation is not checked.

    `accuracy` is None if the token states none; `latest` is then `time`.
    """

    time: datetime
    accuracy: timedelta | None
    latest: datetime
    authority: str
    policy: str
    serial: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.time.isoformat().replace("+00:00", "Z"),
            "accuracy_seconds": None if self.accuracy is None else self.accuracy.total_seconds(),
            "latest": self.latest.isoformat().replace("+00:00", "Z"),
            "authority": self.authority,
            "policy": self.policy,
            "serial": f"{self.serial:#x}",  # Up to 160 bits: too long for a JSON number.
            "revocation": "not_checked",
        }


def verify(
    token: bytes,
    digest: bytes,
    roots: Sequence[Certificate],
    *,
    untrusted: Sequence[Certificate] = (),
    nonce: int | None = None,
    algorithm: str | None = None,
) -> Timestamp:
    """Check that a token, bare or in its response, stamps `digest` under one of `roots`.

    `untrusted` supplies certificates that the token lacks. `algorithm` ("sha256", "sha384" or
    "sha512") defaults to the one with the digest's length.

    Raises Fault: ERR_TIMESTAMP_REJECTED if the authority declined, ERR_TIMESTAMP_UNTRUSTED
    (indeterminate) if only a path to a root is lacking, and otherwise ERR_TIMESTAMP_INVALID.
    """
    with parsing("the timestamp"):
        signed_data, content, info = _open(unwrap(token))  # 1
        _check_imprint(info["message_imprint"], digest, algorithm)  # 2
        if nonce is not None and info["nonce"].native != nonce:  # 3
            raise invalid("the token does not echo the nonce of the request")
        embedded = [
            read_certificate(as_received(choice.chosen))
            for choice in signed_data["certificates"]
            if choice.name == "certificate"
        ]
        others = [*embedded, *untrusted]
        signer = _authenticate(signed_data["signer_infos"][0], content, [*others, *roots])  # 4-7
        stamp = _read_stamp(info, signer)
    _check_purpose(signer)  # 8
    check_certificate(signer, stamp.time)  # 10
    check_path(signer, others, roots, stamp.time)  # 9, 10
    return stamp


def _open(token: cms.ContentInfo) -> tuple[cms.SignedData, bytes, tsp.TSTInfo]:
    """RFC 3161 section 2.4.2. The TSTInfo is read from the very bytes that get hashed."""
    if token["content_type"].native != "signed_data":
        raise invalid("the token is not CMS SignedData")
    signed_data = token["content"]
    if (count := len(signed_data["signer_infos"])) != 1:
        raise invalid(f"the token has {count} signers, not one")
    wrapped = signed_data["encap_content_info"]
    if wrapped["content_type"].native != "tst_info":
        raise invalid("the signed content is not a TSTInfo")
    content = bytes(wrapped["content"])
    info = tsp.TSTInfo.load(content, strict=True)
    if int(info["version"]) != 1:
        raise invalid("the TSTInfo is not of version 1")
    for extension in info["extensions"]:
        if extension["critical"].native:
            name = printable(extension["extn_id"].dotted)
            raise invalid(f"the token has the unknown critical extension {name}")
    return signed_data, content, info


def _check_imprint(imprint: tsp.MessageImprint, digest: bytes, algorithm: str | None) -> None:
    used = _strong_hash(imprint["hash_algorithm"], "the imprint")
    if algorithm not in (None, used):
        raise invalid(f"the imprint uses {used}, not {algorithm}")
    if _HASH_OF_LENGTH.get(len(digest)) != used:
        raise invalid(f"the imprint uses {used}, but the digest given has {len(digest)} bytes")
    if (stamped := imprint["hashed_message"].native) != digest:
        raise invalid(f"the token stamps the digest {printable(stamped.hex())}, not {digest.hex()}")


def _authenticate(info: cms.SignerInfo, content: bytes, known: list[Certificate]) -> Certificate:
    """The certificate whose key signed `content` (RFC 5652 section 5.6)."""
    attributes = info["signed_attrs"]
    if isinstance(attributes, core.Void):
        raise invalid("the token has no signed attributes")
    signed = as_received(attributes, SET)

    named = [certificate for certificate in known if _identifies(info["sid"], certificate)]  # 4
    if not named:
        raise invalid("the signer's certificate is neither in the token nor among those given")

    hash_name = _strong_hash(info["digest_algorithm"], "the signature")  # 5
    if _attribute(attributes, "content_type").native != "tst_info":
        raise invalid("the signed contentType is not that of a TSTInfo")
    if _attribute(attributes, "message_digest").native != hashlib.new(hash_name, content).digest():
        raise invalid("the signed messageDigest is not the hash of the TSTInfo")

    signer = _pinned(attributes, named)  # 6

    scheme = Scheme.read(info["signature_algorithm"], hash_name)  # 7
    if not scheme.is_accepted:
        raise invalid(f"the signature uses {printable(str(scheme))}, which is not accepted")
    if not signer.key.verifies(info["signature"].native, signed, scheme):
        raise invalid(f"the signature does not verify under the key of '{signer.name}'")
    return signer


def _identifies(identifier: cms.SignerIdentifier, certificate: Certificate) -> bool:
    chosen = identifier.chosen
    if identifier.name == "subject_key_identifier":
        return bool(chosen.native == certificate.key_id)
    return (
        chosen["serial_number"].native == certificate.serial
        and read_name(chosen["issuer"]) == certificate.issuer
    )


def _attribute(attributes: cms.CMSAttributes, name: str) -> Any:
    """The one value of an attribute, or ASN.1's void."""
    values = [value for one in attributes if one["type"].native == name for value in one["values"]]
    if len(values) > 1:
        raise invalid(f"the signed attribute {name} has several values")
    return values[0] if values else core.VOID


def _pinned(attributes: cms.CMSAttributes, named: list[Certificate]) -> Certificate:
    """The signer identifier is unsigned; the ESSCertIDs fix the certificate (RFC 5816)."""
    both = (_attribute(attributes, f"signing_certificate{version}") for version in ("", "_v2"))
    pins = [value["certs"][0] for value in both if value is not core.VOID]
    if not pins:
        raise invalid("the token has no signingCertificate attribute")
    for certificate in named:
        if all(_pins(pin, certificate) for pin in pins):
            return certificate
    raise invalid("the signingCertificate attribute names another certificate than the signer's")


def _pins(pin: tsp.ESSCertID | tsp.ESSCertIDv2, certificate: Certificate) -> bool:
    is_v2 = isinstance(pin, tsp.ESSCertIDv2)
    hash_name = pin["hash_algorithm"]["algorithm"].native if is_v2 else "sha1"
    if hash_name not in ("sha1", *STRONG_HASHES):
        raise invalid(f"the signingCertificate attribute uses {printable(hash_name)}")
    if pin["cert_hash"].native != hashlib.new(hash_name, certificate.der).digest():
        return False
    issued = pin["issuer_serial"]
    return isinstance(issued, core.Void) or (
        issued["serial_number"].native == certificate.serial
        and ("directory_name", certificate.issuer) in map(read_general_name, issued["issuer"])
    )


def _check_purpose(signer: Certificate) -> None:
    """RFC 3161 section 2.3."""
    if signer.purposes != frozenset({"time_stamping"}):
        raise invalid(f"the extended key usage of '{signer.name}' is not timeStamping alone")
    if "extended_key_usage" not in signer.critical:
        raise invalid(f"the extended key usage of '{signer.name}' is not critical")
    if signer.key_usage is not None and signer.key_usage.isdisjoint(
        {"digital_signature", "non_repudiation"}
    ):
        raise invalid(f"the key usage of '{signer.name}' does not allow signing")


def _strong_hash(algorithm: Any, user: str) -> str:
    name: str = algorithm["algorithm"].native
    if name not in STRONG_HASHES:
        raise invalid(f"{user} uses {printable(name)}; only SHA-256, -384 and -512 are accepted")
    return name


def _read_stamp(info: tsp.TSTInfo, signer: Certificate) -> Timestamp:
    time, accuracy = moment(info["gen_time"]), None
    if (stated := info["accuracy"].native) is not None:
        seconds, millis, micros = (
            stated.get(unit) or 0 for unit in ("seconds", "millis", "micros")
        )
        if min(seconds, millis, micros) < 0:
            raise invalid("the token's accuracy is negative")
        accuracy = timedelta(seconds=seconds, milliseconds=millis, microseconds=micros)
    return Timestamp(
        time=time,
        accuracy=accuracy,
        latest=time + (accuracy or timedelta()),
        authority=signer.name,
        policy=info["policy"].dotted,
        serial=info["serial_number"].native,
    )
