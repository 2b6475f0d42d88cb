"""What every HTTP client of ours shares: whom it trusts, and how it explains silence."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import requests

from stacktool import __version__
from stacktool.errors import ConfigError, RemoteError, UnsettledError

USER_AGENT = f"stacktool/{__version__}"
# Between tries of a read.
READ_PAUSES = (0.5, 2.0)

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")


def ca_bundle(env: Mapping[str, str]) -> str | None:
    return next(filter(None, map(env.get, _CA_VARIABLES)), None)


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
