"""A quiet HTTPS server on loopback whose application can watch and cut connections."""

import contextlib
import select
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask, request

_CONNECTION_KEY = "sandbox.connection"


class ServerConnection(HTTPConnection):
    """A client's connection, which a handler can watch or cut."""

    on_close: Callable[[], object] | None = None

    def close(self) -> None:
        try:
            if self.on_close is not None:
                self.on_close()
        finally:
            super().close()

    def is_readable(self) -> bool:
        """Whether the client has sent more, or hung up."""
        poller = select.poll()
        try:
            poller.register(self.socket, select.POLLIN)
        except ValueError:
            return True
        return bool(poller.poll(0))

    def cut(self, last_words: bytes = b"") -> None:
        with contextlib.suppress(OSError):
            self.socket.sendall(last_words)
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


def current_connection() -> ServerConnection:
    connection: ServerConnection = request.environ[_CONNECTION_KEY]
    return connection


class _Gateway(wsgi.Gateway_10):
    def get_environ(self) -> Any:
        environ = super().get_environ()  # type: ignore[no-untyped-call]
        environ[_CONNECTION_KEY] = self.req.conn
        return environ


class _DeferredHandshake(BuiltinSSLAdapter):
    """Leaves the TLS handshake to a worker, where a silent client cannot hold up the others."""

    def wrap(self, sock: socket.socket) -> tuple[socket.socket, dict[str, str]]:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        secured = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return secured, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class Server(wsgi.Server):
    """The HTTPS server on loopback."""

    ConnectionClass = ServerConnection
    expiration_interval = 0.05  # Also how long stopping takes.
    keep_alive_conn_limit = 1000  # A git operation is known by its connection.

    def __init__(self, app: Flask, address: tuple[str, int], certificate: Path) -> None:
        # As many threads as GitHub allows requests in flight.
        super().__init__(
            address, app, numthreads=100, request_queue_size=128, timeout=300, shutdown_timeout=1
        )
        self.gateway = _Gateway
        self.ssl_adapter = _DeferredHandshake(str(certificate), str(certificate))
        # Each client is a new process with no session to resume, so tickets are wasted work.
        self.ssl_adapter.context.num_tickets = 0

    def launch(self) -> int:
        """Serve in the background. Returns the port, or raises OSError if it cannot be had."""
        port: Future[int] = Future()

        def run() -> None:
            try:
                self.prepare()
            except Exception as error:
                port.set_exception(error)
            else:
                port.set_result(self.bind_addr[1])
                self.serve()

        # The workers inherit being daemons, so a forgotten sandbox never keeps a process alive.
        threading.Thread(target=run, name="sandbox", daemon=True).start()
        return port.result()

    @staticmethod
    def bind_socket(socket_: socket.socket, bind_addr: Any) -> socket.socket:
        # Cheroot omits this for port 0, and a restart on the same port would have to wait a minute.
        socket_.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        socket_.bind(bind_addr)
        return socket_

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        """Log nothing: cheroot reports only clients that hang up or distrust the certificate."""
