"""The TLS options that brokers share: a private CA and a client certificate."""

import ssl
import tempfile
from pathlib import Path

from bus.tls import client_context
from bus.transports.base import ENVIRONMENT_PREFIX, Option, OptionError, Options

TLS_OPTIONS = (
    Option(
        "ca", "CA certificate", "PEM. Only for a server whose CA is private.", document=True, section="TLS"
    ),
    Option(
        "certificate", "Client certificate", "PEM. If the server asks for one.", document=True, section="TLS"
    ),
    Option("key", "Client key", "PEM, without a passphrase.", secret=True, document=True, section="TLS"),
)


def tls_context(options: Options) -> ssl.SSLContext | None:
    """None when no TLS option is set."""
    ca, certificate, key = (options.get(option.name) for option in TLS_OPTIONS)
    if not (ca or certificate or key):
        return None
    try:
        context = client_context(_certificates_only(ca) if ca else None)
    except (ssl.SSLError, ValueError):
        raise OptionError(
            "ca", "this is not a PEM certificate; it begins -----BEGIN CERTIFICATE-----"
        ) from None
    if certificate or key:
        _load_identity(context, certificate, key)
    return context


def _certificates_only(bundle: str) -> str:
    # Bundles carry comments between certificates, and the ssl module takes only ASCII.
    return bundle.encode("ascii", "ignore").decode() or "?"


def _load_identity(context: ssl.SSLContext, certificate: str | None, key: str | None) -> None:
    if not (certificate and key):
        missing = "key" if certificate else "certificate"
        raise OptionError(missing, "a client certificate and its key go together; give both")
    # The ssl module reads an identity only from a file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "identity.pem")
        path.write_text(f"{certificate}\n{key}\n", encoding="utf-8")
        try:
            context.load_cert_chain(path, password="")
        except ssl.SSLError:
            raise OptionError(
                "key",
                "the client certificate and key do not load as a pair; give both as PEM, with no passphrase",
            ) from None


def check_tls(options: Options) -> None:
    # A key that an environment variable names is read only where the connection is made.
    named = options.get("key", "").startswith(ENVIRONMENT_PREFIX)
    tls_context({"ca": options.get("ca", "")} if named else options)


def refuse_certificates(options: Options, plain_url: str, secure_scheme: str) -> None:
    if any(options.get(option.name) for option in TLS_OPTIONS):
        raise OptionError(
            "url",
            f"{plain_url!r} does not use TLS, but a certificate is given; "
            f"begin it with {secure_scheme}://, or remove the certificate",
        )
