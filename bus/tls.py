"""What every TLS connection checks: the certificate's chain, its dates and the host's name."""

import ssl

# The same on every Python. 3.13 turned both on, and strictness refuses a CA as `openssl req -x509` makes it.
FLAGS_ON = ssl.VERIFY_X509_PARTIAL_CHAIN
FLAGS_OFF = ssl.VERIFY_X509_STRICT


def client_context(ca: str | None = None) -> ssl.SSLContext:
    """Trusts `ca`, which is PEM, or else the system's authorities, which SSL_CERT_FILE can name."""
    context = ssl.create_default_context(cadata=ca)
    context.verify_flags = (context.verify_flags | FLAGS_ON) & ~FLAGS_OFF
    return context
