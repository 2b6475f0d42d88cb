"""Watches a sandbox's HTTP requests from inside, and switches its latency on and off."""

import threading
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
    is_git: bool


class Wiretap:
    def __init__(self, sandbox):
        self.exchanges = []
        self._traffic, self._hub = sandbox._site.traffic, sandbox._site.hub
        self._app, sandbox._server.wsgi_app = sandbox._server.wsgi_app, self._serve
        self._serving = threading.local()
        traffic.sleep = self._noting(time.sleep)
        self._hub.pause = self._noting(self._hub.pause)

    def charge_latency(self, charged):
        self._traffic._latency = charged
        self._traffic.write_latency = WRITE if charged else 0

    @property
    def most_in_flight(self):
        """Of API requests, which are what GitHub limits. git's own are counted as pushes."""
        calls = [each for each in self.exchanges if not each.is_git]
        events = sorted(e for each in calls for e in ((each.start, 1), (each.end, -1)))
        most = now = 0
        for _, step in events:
            now += step
            most = max(most, now)
        return most

    def _noting(self, pause):
        def noted(seconds):
            self._serving.pauses.append((now := time.time(), now + seconds))
            pause(seconds)

        return noted

    def _serve(self, environ, start_response):
        start, cpu, statuses = time.time(), time.thread_time(), []
        pauses = self._serving.pauses = []

        def note_status(status, *rest):
            statuses.append(status[:3])
            return start_response(status, *rest)

        try:
            return self._app(environ, note_status)
        finally:
            path, cpu = environ["PATH_INFO"].rpartition("/")[2], time.thread_time() - cpu
            is_git = environ.get("HTTP_USER_AGENT", "").startswith("git/")
            self.exchanges.append(
                Exchange(start, time.time(), path, "".join(statuses), cpu, pauses, is_git)
            )
