"""Plain HTTP on cheroot. TLS is a proxy's job: here a handshake would block every other client."""

import socket
from typing import Any

from cheroot import wsgi
from cheroot.server import ChunkedRFile, SizeCheckWrapper
from flask import Flask

from stacktool.bot.server import logs
from stacktool.bot.server.one_event import LARGEST_PAYLOAD
from stacktool.errors import UsageError


class _LimitedGateway(wsgi.Gateway_10):
    def get_environ(self) -> Any:
        environ = super().get_environ()  # type: ignore[no-untyped-call]
        if isinstance(body := environ["wsgi.input"], ChunkedRFile):
            # Cheroot would read a chunk's header of any length.
            body.rfile = SizeCheckWrapper(body.rfile, body.maxlen)
        return environ


class Listener(wsgi.Server):
    """The HTTP server, with limits on what a client may send."""

    expiration_interval = 0.1  # Also how long stopping takes.
    keep_alive_conn_limit = 256
    max_request_header_size = 64 << 10
    max_request_body_size = 2 * LARGEST_PAYLOAD  # Beyond this a body is not even drained.

    def __init__(self, app: Flask, host: str, port: int) -> None:
        super().__init__(
            (host, port), app, numthreads=32, request_queue_size=128, timeout=10, shutdown_timeout=2
        )
        self.gateway = _LimitedGateway

    def listen(self) -> str:
        """Returns the URL."""
        host, port = self.bind_addr[:2]
        try:
            self.prepare()
        except (OSError, UnicodeError) as error:
            raise UsageError(
                f"Cannot listen on {host}, port {port}: {error}", "Choose another --host or --port."
            ) from error
        host, port = self.bind_addr[:2]
        return f"http://{f'[{host}]' if ':' in host else host}:{port}"

    @staticmethod
    def bind_socket(socket_: socket.socket, bind_addr: Any) -> socket.socket:
        # Cheroot omits this for port 0, and a restart on the same port would have to wait a minute.
        socket_.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        socket_.bind(bind_addr)
        return socket_

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        logs.warn("http", detail=msg)
