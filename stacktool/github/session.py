"""What we add to requests: TLS settings shared by connections, and work during a wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util.ssl_ import create_urllib3_context


def open_session() -> requests.Session:
    session = requests.Session()
    session.mount("https://", _SharingAdapter())
    return session


class _SharingAdapter(HTTPAdapter):
    """Reads the CA bundle once for a host. Each connection would spend tens of ms on it."""

    def __init__(self) -> None:
        super().__init__()
        self._reading = threading.Lock()

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        with self._reading:
            if "ssl_context" in conn.conn_kw:
                return
            super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]
            # The connection to a proxy takes its trust from these same fields.
            if conn.proxy is None and (conn.ca_certs or conn.ca_cert_dir):
                context = create_urllib3_context()
                context.load_verify_locations(conn.ca_certs, conn.ca_cert_dir)
                conn.conn_kw["ssl_context"] = context
                conn.ca_certs = conn.ca_cert_dir = None


class WatchedBody:
    """Calls `on_sent` in the sending thread, before that starts to wait for the answer."""

    def __init__(self, content: bytes, on_sent: Callable[[], None]) -> None:
        self._content = content
        self._on_sent = on_sent

    def __len__(self) -> int:
        return len(self._content)

    def __iter__(self) -> Iterator[bytes]:
        yield self._content
        self._on_sent()


class Chores:
    """Work that is due later anyway, and so is best done while GitHub is thinking.

    A thread of its own would fight the senders for the interpreter and delay their requests.
    """

    def __init__(self) -> None:
        self._waiting: list[Callable[[], object]] = []
        self._senders: set[int] = set()
        self._lock = threading.Lock()

    def add(self, chore: Callable[[], object]) -> None:
        with self._lock:
            self._waiting.append(chore)

    def note_sending(self) -> None:
        with self._lock:
            self._senders.add(threading.get_ident())

    def note_ended(self) -> None:
        with self._lock:
            self._senders.discard(threading.get_ident())

    def note_sent(self) -> None:
        """The last of several senders does them."""
        self.note_ended()
        with self._lock:
            due, self._waiting = ([], self._waiting) if self._senders else (self._waiting, [])
        for chore in due:
            with suppress(Exception):  # It will fail again when its result is needed.
                chore()
