"""Watches a sandbox's HTTP requests from inside, and switches its latency on and off."""

import time
from typing import NamedTuple

from stacktool.sandbox.web import traffic

READ = traffic._LATENCY["graphql"]
GIT = traffic._LATENCY["push"]
WRITE = traffic._WRITE_LATENCY


class Exchange(NamedTuple):
    start: float
    end: float
    path: str
    status: str
    cpu: float  # of the sandbox's thread, without the git that it starts
    pauses: list[tuple[float, float]]  # when it was charged latency


class Wiretap:
    def __init__(self, sandbox):
        self.exchanges = []
        self._traffic, self._hub = sandbox._site.traffic, sandbox._site.hub
        self._app, sandbox._server.wsgi_app = sandbox._server.wsgi_app, self._serve

    def charge_latency(self, charged):
        self._traffic._latency = charged
        self._traffic.write_latency = WRITE if charged else 0

    @property
    def most_in_flight(self):
        events = sorted(e for each in self.exchanges for e in ((each.start, 1), (each.end, -1)))
        most = now = 0
        for _, step in events:
            now += step
            most = max(most, now)
        return most

    def _serve(self, environ, start_response):
        start, cpu, statuses = time.perf_counter(), time.thread_time(), []

        def note_status(status, *rest):
            statuses.append(status[:3])
            return start_response(status, *rest)

        try:
            return self._app(environ, note_status)
        finally:
            path, cpu = environ["PATH_INFO"].rpartition("/")[2], time.thread_time() - cpu
            self.exchanges.append(
                Exchange(start, time.perf_counter(), path, "".join(statuses), cpu, [])
            )
