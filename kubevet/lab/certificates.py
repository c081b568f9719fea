"""Keys and certificates for one lab; they live and die with its folder."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

WEBHOOK_HOST = "vpc-resource-webhook.kube-system.svc"
API_SERVICE = "10.96.0.1"
"""The address of the Service `kubernetes`, by which a pod reaches the API server."""


def write_certificates(folder: Path) -> None:
    """Writes ca.pem, tls.crt and tls.key for serving on loopback, and sa.key for tokens."""
    authority, serving, accounts = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    now = datetime.now(UTC)

    def certificate(name: str, key: ec.EllipticCurvePrivateKey, use: x509.ExtensionType) -> bytes:
        signer = authority.public_key()
        return (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=kubevet-lab-ca"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(use, critical=key is authority)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer), False)
            .sign(authority, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    addresses = (x509.IPAddress(ipaddress.ip_address(each)) for each in ("127.0.0.1", API_SERVICE))
    hosts = map(x509.DNSName, ("localhost", "kubernetes.default.svc", WEBHOOK_HOST))
    names = x509.SubjectAlternativeName([*addresses, *hosts])
    signs = x509.BasicConstraints(ca=True, path_length=0)
    (folder / "ca.pem").write_bytes(certificate("kubevet-lab-ca", authority, signs))
    (folder / "tls.crt").write_bytes(certificate("kubevet-lab", serving, names))
    for name, key in (("tls.key", serving), ("sa.key", accounts)):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
        (folder / name).write_bytes(pem)
