"""Joins the several HTTP requests of a fetch or a push into one operation.

An operation begins when git asks for `info/refs`, and takes effect with a later request on the same
connection. A push with nothing to send makes no such request: it ends when git hangs up.
"""

import contextlib

from stacktool.sandbox.web.server import ServerConnection
from stacktool.sandbox.web.traffic import InjectedFailure, Operation, Traffic

_SETTLING_SECONDS = 1


class GitOperations:
    """The fetches and pushes in progress, by connection."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._waiting: dict[ServerConnection, Operation] = {}
        self._ending: dict[ServerConnection, Operation] = {}

    def hold(self, connection: ServerConnection, operation: Operation) -> None:
        self._waiting[connection] = self._ending[connection] = operation
        connection.on_close = lambda: self.abandon(connection)

    def take(self, connection: ServerConnection) -> Operation | None:
        self._ending.pop(connection, None)
        return self._waiting.pop(connection, None)

    def abandon(self, connection: ServerConnection) -> None:
        if operation := self._waiting.pop(connection, None):
            with contextlib.suppress(InjectedFailure):  # The client has hung up already.
                self._traffic.finish(operation, writes=0)
            self._ending.pop(connection, None)

    def settle(self) -> None:
        """Wait until the operations of clients that have already hung up are in the log."""
        for connection, operation in self._ending.copy().items():
            if connection.is_readable():
                operation.logged.wait(_SETTLING_SECONDS)
