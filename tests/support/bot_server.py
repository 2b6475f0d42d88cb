"""`stacktool bot serve` as a real process, and GitHub's part in talking to it."""

import hmac
import http.client
import json
import os
import signal
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from tests.support.person import STACKTOOL, for_stacktool

SECRET = "It's a Secret to Everybody"


def eventually(condition, seconds=90):
    """The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still false: {condition}"
        time.sleep(0.05)
    return result


def signed(body, event="issue_comment", guid=None):
    return {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": guid or str(uuid.uuid4()),
        "X-Hub-Signature-256": f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}",
    }


def comment_event(number, repo="acme/kernels"):
    return {
        "action": "created",
        "repository": {"full_name": repo},
        "issue": {"number": number, "pull_request": {}},
        "comment": {"body": "@stackbot status"},
    }


def trust_in(sandbox):
    """All of a user's variables that the bot needs, short of a token."""
    env = sandbox.env("stackbot")
    return {k: v for k, v in env.items() if "SSL" in k or "CA_" in k or k == "GH_HOST"}


class Server:
    def __init__(self, sandbox, folder, *options, as_app=False):
        self.sandbox = sandbox
        self.data = folder / "data"
        self.log_file = folder / "log"
        self.env = {**trust_in(sandbox), "STACKTOOL_WEBHOOK_SECRET": SECRET}
        self.options = ["--data", self.data, "--port", 0, "--back-off", 0.1, *options]
        if as_app:
            self.options += ["--app-id", sandbox.app().id, "--app-key-file", sandbox.app().key_file]
        else:
            self.env["GH_ENTERPRISE_TOKEN"] = sandbox.token("stackbot")
        self.process = None

    def start(self, *options):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*STACKTOOL, "bot", "serve", *map(str, [*self.options, *options])],
                cwd=self.data.parent,
                env={**os.environ, **for_stacktool(self.env)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        with self.process.stdout:
            self.url = self.process.stdout.readline().strip()
        assert self.url, self.log_file.read_text()
        return self

    def kill(self):
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(120)

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)

    def request(self, method, path, body=None, headers=None):
        with closing(self.connect()) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def post(self, body, headers, path="/webhook"):
        return self.request("POST", path, body, headers)[0]

    def send(self, payload, event="issue_comment", guid=None):
        body = json.dumps(payload).encode()
        return self.post(body, signed(body, event, guid))

    def deliver(self, delivery):
        """None if the server is gone. GitHub would not try again."""
        with suppress(OSError, http.client.HTTPException):
            return self.post(delivery.body, delivery.headers(SECRET))

    def metric(self, name):
        lines = self.request("GET", "/metrics")[1].splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def rows(self, query):
        with closing(sqlite3.connect(self.data / "deliveries.sqlite", timeout=60)) as database:
            return database.execute(query).fetchall()

    def logged(self, message=None):
        whole_lines = self.log_file.read_text().split("\n")[:-1]
        return [line for line in map(json.loads, whole_lines) if message in (None, line["message"])]

    @property
    def is_listening(self):
        with suppress(OSError), closing(self.connect()) as connection:
            connection.connect()
            return True
        return False

    @property
    def is_idle(self):
        return not self.rows("SELECT id FROM jobs WHERE state != 'aside'")

    def finish_work(self):
        eventually(lambda: self.metric("stacktool_bot_last_catch_up"))
        eventually(lambda: self.is_idle)

    def troubles(self):
        return [line for line in self.logged() if line["level"] == "error"]


@pytest.fixture(name="serve")
def serve_fixture(sandbox, tmp_path_factory):
    servers = []

    def serve(*options, as_app=False):
        servers.append(Server(sandbox, tmp_path_factory.mktemp("server"), *options, as_app=as_app))
        return servers[-1].start()

    yield serve
    for server in servers:
        server.kill()
        print(server.log_file.read_text()[-20_000:])
