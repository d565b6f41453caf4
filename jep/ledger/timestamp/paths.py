"""The path from a signer to a trusted root (RFC 5280 section 6), judged at the stamped time."""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime

from jep.errors import Fault
from jep.ledger.timestamp.certificates import Certificate, GeneralName
from jep.ledger.timestamp.reading import invalid, printable

MAX_LINKS_TRIED = 100

# Policies may be critical because any policy is acceptable here.
_UNDERSTOOD = {
    "basic_constraints",
    "certificate_policies",
    "extended_key_usage",
    "key_usage",
    "name_constraints",
    "subject_alt_name",
}


def check_certificate(certificate: Certificate, time: datetime) -> None:
    """The rules for every certificate on a path, from the signer to the root."""
    if not certificate.not_before <= time <= certificate.not_after:
        raise _refuse(
            certificate,
            f"is valid from {certificate.not_before} to {certificate.not_after}, not at {time}",
        )
    if unknown := certificate.critical - _UNDERSTOOD:
        raise _refuse(certificate, f"has the unknown critical extension {printable(min(unknown))}")
    if not certificate.key.is_strong():
        raise _refuse(certificate, "needs an RSA key of 2048 bits or an EC key of 256, or more")


def check_path(
    signer: Certificate, others: Sequence[Certificate], roots: Sequence[Certificate], time: datetime
) -> None:
    """Return if a sound path leads to a root. Unsound paths are invalid; none is indeterminate."""
    faults = []
    for path in _signed_paths(signer, others, roots):
        try:
            for depth in range(1, len(path)):
                check_certificate(path[depth], time)
                _check_issuer(path[depth], path[:depth])
        except Fault as fault:
            faults.append(fault)
        else:
            return
    if faults:
        raise faults[0]
    raise Fault(
        "ERR_TIMESTAMP_UNTRUSTED",
        f"no path leads from the signer, which calls itself '{signer.name}', to a trusted root",
        indeterminate=True,
    )


def _signed_paths(
    signer: Certificate, others: Sequence[Certificate], roots: Sequence[Certificate]
) -> Iterator[list[Certificate]]:
    """Chains of good signatures, shortest first. Each ends at its first root, taken as given."""
    candidates = dict.fromkeys([*roots, *others])
    paths, tried = deque([[signer]]), 0
    while paths:
        path = paths.popleft()
        last = path[-1]
        if last in roots:
            yield path
            continue
        for issuer in candidates:
            if issuer.subject != last.issuer or issuer in path:
                continue
            tried += 1
            if tried > MAX_LINKS_TRIED:
                raise invalid(f"the certificates offer over {MAX_LINKS_TRIED} links to try")
            if issuer.key.verifies(last.signature, last.signed, last.scheme):
                paths.append([*path, issuer])


def _check_issuer(issuer: Certificate, below: list[Certificate]) -> None:
    """`below` runs from the signer up to the certificate that `issuer` signed."""
    if not below[-1].scheme.is_accepted:
        raise _refuse(below[-1], f"is signed by {below[-1].scheme}, which is too weak")
    if not issuer.is_ca:
        raise _refuse(issuer, "signed another but is not a CA")
    if issuer.key_usage is not None and "key_cert_sign" not in issuer.key_usage:
        raise _refuse(issuer, "signed another but lacks keyCertSign")
    if issuer.purposes is not None and issuer.purposes.isdisjoint(
        {"time_stamping", "any_extended_key_usage"}
    ):
        raise _refuse(issuer, "is limited to purposes other than timeStamping")
    # A CA's certificate for its own next key counts for neither limit (RFC 5280 section 6.1).
    authorities = [ca for ca in below[1:] if ca.subject != ca.issuer]
    if issuer.max_path_length is not None and len(authorities) > issuer.max_path_length:
        raise _refuse(issuer, "has more CAs below it than its path length allows")
    for certificate in (below[0], *authorities):
        if not all(_may_name(issuer, name) for name in certificate.names):
            raise _refuse(
                certificate, f"is not shown to meet the name constraints of '{issuer.name}'"
            )


def _may_name(issuer: Certificate, general_name: GeneralName) -> bool:
    """Directory names are compared; other constrained forms fail (RFC 5280 section 4.2.1.10)."""
    form, name = general_name
    permitted = [base or () for kind, base in issuer.permitted if kind == form]
    excluded = [base or () for kind, base in issuer.excluded if kind == form]
    if name is None:
        return not permitted and not excluded
    if any(name[: len(base)] == base for base in excluded):
        return False
    return not permitted or any(name[: len(base)] == base for base in permitted)


def _refuse(certificate: Certificate, reason: str) -> Fault:
    return invalid(f"the certificate of '{certificate.name}' {reason}")
