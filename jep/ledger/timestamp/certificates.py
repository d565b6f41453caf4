"""X.509 certificates, read once into plain values so that later checks meet no ASN.1."""

import base64
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Any

from asn1crypto import x509

from jep.errors import JepError
from jep.ledger.timestamp.reading import as_received, moment, parsing, printable
from jep.ledger.timestamp.signatures import PublicKey, Scheme

Name = tuple[frozenset[tuple[str, str]], ...]
# A GeneralName: its form, and the name itself if the form is a directory name.
GeneralName = tuple[str, Name | None]

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)(-----END CERTIFICATE-----)?")


@dataclass(frozen=True, repr=False)
class Certificate:
    """What verification needs of a certificate. A usage is None when nothing restricts it."""

    der: bytes
    name: str
    serial: int
    subject: Name
    issuer: Name
    not_before: datetime
    not_after: datetime
    key: PublicKey
    key_id: bytes | None
    signed: bytes
    scheme: Scheme
    signature: bytes
    critical: frozenset[str]
    is_ca: bool
    max_path_length: int | None
    key_usage: frozenset[str] | None
    purposes: frozenset[str] | None
    names: tuple[GeneralName, ...]
    permitted: tuple[GeneralName, ...]
    excluded: tuple[GeneralName, ...]

    def __repr__(self) -> str:
        return f"<Certificate {self.name}>"


def load_certificates(data: bytes) -> list[Certificate]:
    """Read a PEM bundle. Raises JepError if it holds no certificate, or a damaged one."""
    certificates = []
    for number, (body, end) in enumerate(_PEM.findall(data), 1):
        try:
            certificates.append(read_certificate(base64.b64decode(body) if end else b""))
        except ValueError as error:
            raise JepError(f"certificate {number} of the PEM data is damaged") from error
    if not certificates:
        raise JepError("no certificate found: expected PEM, with -----BEGIN CERTIFICATE-----")
    return certificates


def default_roots() -> list[Certificate]:
    """The root of the default authority: DigiCert Trusted Root G4, valid until January 2038."""
    return load_certificates((files(__package__) / "digicert-trusted-root-g4.pem").read_bytes())


@parsing("a certificate")
def read_certificate(der: bytes) -> Certificate:
    certificate = x509.Certificate.load(der, strict=True)
    tbs = certificate["tbs_certificate"]
    signed = as_received(tbs)
    extensions = {extension["extn_id"].native: extension for extension in tbs["extensions"]}
    if len(extensions) != len(tbs["extensions"]):
        raise ValueError("RFC 5280 section 4.2 forbids repeating an extension")

    def value(name: str) -> Any:
        return extensions[name]["extn_value"].parsed if name in extensions else None

    def usage(name: str) -> frozenset[str] | None:
        return frozenset(value(name).native) if name in extensions else None

    def subtrees(kind: str) -> tuple[GeneralName, ...]:
        trees = value("name_constraints")[kind] if "name_constraints" in extensions else ()
        return tuple(read_general_name(tree["base"]) for tree in trees)

    subject, labels = read_name(tbs["subject"]), tbs["subject"].native
    names = [("directory_name", subject), *map(read_general_name, value("subject_alt_name") or ())]
    if "email_address" in labels:  # Constrained like any other address (RFC 5280 section 4.2.1.10).
        names.append(("rfc822_name", None))
    basic = value("basic_constraints").native if "basic_constraints" in extensions else {}
    return Certificate(
        der=der,
        name=printable(
            str(labels.get("common_name") or labels.get("organization_name", "unnamed"))
        ),
        serial=tbs["serial_number"].native,
        subject=subject,
        issuer=read_name(tbs["issuer"]),
        not_before=moment(tbs["validity"]["not_before"]),
        not_after=moment(tbs["validity"]["not_after"]),
        key=PublicKey.read(tbs["subject_public_key_info"]),
        key_id=value("key_identifier").native if "key_identifier" in extensions else None,
        signed=signed,
        scheme=Scheme.read(tbs["signature"]),  # The copy that the issuer signed.
        signature=certificate["signature_value"].native,
        critical=frozenset(name for name in extensions if extensions[name]["critical"].native),
        is_ca=basic.get("ca", False),
        max_path_length=basic.get("path_len_constraint"),
        key_usage=usage("key_usage"),
        purposes=usage("extended_key_usage"),
        names=tuple(names),
        permitted=subtrees("permitted_subtrees"),
        excluded=subtrees("excluded_subtrees"),
    )


def read_name(name: x509.Name) -> Name:
    """A name in a form that compares without regard to string type, case or spacing."""

    def folded(value: Any) -> str:
        return " ".join(unicodedata.normalize("NFKC", str(value.native)).casefold().split())

    return tuple(
        frozenset((part["type"].dotted, folded(part["value"])) for part in parts)
        for parts in name.chosen
    )


def read_general_name(name: x509.GeneralName) -> GeneralName:
    return name.name, read_name(name.chosen) if name.name == "directory_name" else None
