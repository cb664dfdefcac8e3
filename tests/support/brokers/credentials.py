"""Throw-away certificates and NATS keys."""

import base64
import binascii
import ipaddress
import json
import os
from datetime import UTC, datetime, timedelta

import nkeys
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Identity:
    """A certificate for 127.0.0.1 with its key, as text and as files. Without an issuer it is a CA.

    An `ordinary` one lacks the extensions that `openssl req -x509` does not add, and strict checks ask for.
    """

    def __init__(self, folder, name, issuer=None, ordinary=False):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.now(UTC)
        builder = x509.CertificateBuilder(
            signer._name,
            self._name,
            self._key.public_key(),
            x509.random_serial_number(),
            now - timedelta(1),
            now + timedelta(1),
        )
        for extension, critical in (
            (x509.BasicConstraints(issuer is None, None), True),
            (x509.KeyUsage(True, False, False, False, False, issuer is None, False, False, False), True),
            (x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False),
            (x509.SubjectKeyIdentifier.from_public_key(self._key.public_key()), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer._key.public_key()), False),
        ):
            if not (ordinary and isinstance(extension, x509.KeyUsage | x509.AuthorityKeyIdentifier)):
                builder = builder.add_extension(extension, critical)
        pem = serialization.Encoding.PEM
        self.certificate = builder.sign(signer._key, hashes.SHA256()).public_bytes(pem).decode()
        self.key = self._key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()
        self.certificate_file, self.key_file = folder / f"{name}.pem", folder / f"{name}.key"
        self.certificate_file.write_text(self.certificate)
        self.key_file.write_text(self.key)


class NKey:
    def __init__(self, prefix=nkeys.PREFIX_BYTE_USER):
        raw = bytes([nkeys.PREFIX_BYTE_SEED | prefix >> 5, (prefix & 31) << 3]) + os.urandom(32)
        self.seed = (
            base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")
        )
        self._pair = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public = self._pair.public_key.decode()

    def issue_jwt(self, subject, kind, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {
            "iss": self.public,
            "sub": subject.public,
            "iat": 1,
            "nats": {"type": kind, "version": 2} | claims,
        }
        signed = ".".join(part(json.dumps(each).encode()) for each in (header, body))
        return f"{signed}.{part(self._pair.sign(signed.encode()))}"
