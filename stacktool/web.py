"""What our HTTP clients share: the session, the CA bundle, and errors for a failed request."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util.ssl_ import create_urllib3_context

from stacktool import __version__
from stacktool.errors import ConfigError, RemoteError, UnsettledError

USER_AGENT = f"stacktool/{__version__}"
# Between tries of a read.
READ_PAUSES = (0.5, 2.0)

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")


def ca_bundle(env: Mapping[str, str]) -> str | None:
    return next(filter(None, map(env.get, _CA_VARIABLES)), None)


def open_session() -> requests.Session:
    session = requests.Session()
    session.mount("https://", _SharedTlsAdapter())
    return session


class _SharedTlsAdapter(HTTPAdapter):
    """Reads the CA bundle once for a host. Each connection would spend tens of ms on it."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        with self._lock:
            if "ssl_context" in conn.conn_kw:
                return
            super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]
            # The connection to a proxy takes its trust from these same fields.
            if conn.proxy is None and (conn.ca_certs or conn.ca_cert_dir):
                context = create_urllib3_context()
                context.load_verify_locations(conn.ca_certs, conn.ca_cert_dir)
                conn.conn_kw["ssl_context"] = context
                conn.ca_certs = conn.ca_cert_dir = None


@contextmanager
def explaining_failures(server: str, token: str) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise RemoteError(
                f"The TLS certificate of {server} is not trusted.",
                "If it comes from a private CA, name the CA's file in REQUESTS_CA_BUNDLE.",
            ) from error
        # Not chained: a garbled reply is quoted in the error, and may hold the token.
        reason = _cause(error).replace(token, "***")[:1000]
        raise UnsettledError(f"No answer from {server}: {reason}.") from None
    except OSError as error:
        raise ConfigError(str(error), f"Check {' and '.join(_CA_VARIABLES)}.") from error


def _cause(error: BaseException) -> str:
    """The innermost reason, without the layers that requests and urllib3 wrap around it."""
    if isinstance(error, requests.Timeout):
        return "timed out"
    proxy = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return proxy + (getattr(error, "strerror", None) or str(error) or type(error).__name__)
