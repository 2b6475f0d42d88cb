"""How soon each limit refuses an input that is far too large. Run by `make bench`.

python -m tests.bench.limits [stacks] [messages] [settings] [report] [webhooks]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import repeat
from pathlib import Path
from urllib.parse import urlsplit

from stacktool.sandbox import Sandbox

STACKTOOL = str(Path(sys.executable).with_name("stacktool"))
MEGABYTE = 1 << 20
RUNS = 3


class Clone:
    def __init__(self, sandbox, folder):
        self.path = folder / "clone"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.env |= sandbox.env("alice")
        self.path.mkdir()
        self.git("clone", sandbox.clone_url, ".")
        self.start = self.git("rev-parse", "HEAD")

    def git(self, *words, stdin=b""):
        options = {"cwd": self.path, "env": self.env, "capture_output": True, "check": True}
        return subprocess.run(["git", *words], input=stdin, **options).stdout.decode().strip()

    def stand_on(self, count, message=b""):
        """HEAD becomes so many commits above the trunk, each with a change of its own."""
        script = [b"reset refs/heads/large\nfrom %b\n" % self.start.encode()]
        for number in range(count):
            text = b"Change %d\n\n%b\n" % (number, message)
            script += [
                b"commit refs/heads/large\n",
                b"committer A <a@example.com> %d +0000\n" % (time.time() + number),
                b"data %d\n%b\n" % (len(text), text),
                b"M 644 inline count\ndata <<END\n%d\nEND\n" % number,
            ]
        self.git("switch", "--detach", self.start)
        self.git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        self.git("switch", "large")

    def time(self, label, words, refusal):
        """The best of a few runs, since only noise adds to it."""
        results = [self._run(words.split(), refusal) for _ in range(RUNS)]
        seconds, cpu = map(min, zip(*results, strict=True))
        print(f"{label:34}{words:16}{seconds:6.2f} s {cpu:6.2f} s of CPU")

    def _run(self, words, refusal):
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        start = time.perf_counter()
        with subprocess.Popen([STACKTOOL, *words], cwd=self.path, env=self.env, **pipes) as process:
            said = process.stdout.read().decode()
            usage = os.wait4(process.pid, 0)[2]
        assert refusal in said, said
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def time_stacks(clone):
    clone.stand_on(500)
    clone.time("500 new PRs, unasked", "submit", "More than 50")
    for count in (5_000, 100_000):
        clone.stand_on(count)
        for words in ("submit", "status", "status --local", "land", "rebase"):
            clone.time(f"a stack of {count:,} commits", words, "500 commits")


def time_messages(clone):
    line = b"Summary: a line of a log that was pasted in\n"
    for count, size in ((1, 2), (1, 100), (100, 2)):
        clone.stand_on(count, line * (size * MEGABYTE // len(line)))
        for words in ("submit", "status"):
            clone.time(f"{count} x a message of {size} MiB", words, "1 MiB")


def time_settings(clone):
    clone.stand_on(1)
    (clone.path / ".stacktool.toml").write_bytes(b"# a comment\n" * (100 * MEGABYTE // 12))
    clone.time("settings of 100 MiB, checked out", "submit", "1 MiB")
    clone.git("switch", "--detach", clone.start)
    clone.git("add", ".stacktool.toml")
    clone.git("commit", "--message", "Settings")
    clone.git("push", "origin", "HEAD:main")
    clone.git("switch", "large")
    clone.time("settings of 100 MiB, on the trunk", "ci plan", "1 MiB")


def time_report(clone):
    lane = "[ci.lanes.cpu]\npaths = ['**']\nrun = 'dd if=/dev/null bs=1 seek=10000000000 of=%s'\n"
    clone.git("switch", "--detach", clone.start)
    (clone.path / ".stacktool.toml").write_text(lane % '"$STACKTOOL_JUNIT"')
    clone.git("add", ".stacktool.toml")
    clone.git("commit", "--message", "A lane")
    clone.git("push", "origin", "HEAD:main")
    clone.start = clone.git("rev-parse", "HEAD")
    clone.stand_on(1)
    clone.time("a test report of 10 GB", "ci run", "25 MB")


def time_webhooks(clone):
    event = clone.path / "event.json"
    with event.open("wb") as file:
        file.truncate(10_000 * MEGABYTE)
    clone.env |= {"GITHUB_EVENT_PATH": str(event), "STACKTOOL_WEBHOOK_SECRET": "s" * 32}
    clone.time("an event file of 10 GB", "bot handle", "25 MB")

    command = [STACKTOOL, "bot", "serve", "--port", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=clone.path, env=clone.env, **pipes) as server:
        try:
            address = urlsplit(next(line for line in server.stdout if "://" in line).split('"')[-2])
            for size in (30, 10_000):
                seconds = min(_deliver(address, size) for _ in range(RUNS))
                print(f"{f'a webhook of {size:,} MiB':34}{'bot serve':16}{seconds:6.2f} s")
        finally:
            server.terminate()


def _deliver(address, megabytes):
    connection = HTTPConnection(address.hostname, address.port, timeout=60)
    headers = {
        "Content-Length": str(megabytes * MEGABYTE),
        "X-GitHub-Event": "push",
        "X-GitHub-Delivery": "1",
        "X-Hub-Signature-256": "sha256=" + "0" * 64,
    }
    start = time.perf_counter()
    with closing(connection):
        with suppress(ConnectionError):  # The server need not wait for the body.
            connection.request("POST", address.path, repeat(bytes(MEGABYTE), megabytes), headers)
        assert connection.getresponse().status == 413
    return time.perf_counter() - start


def main():
    for case in (time_stacks, time_messages, time_settings, time_report, time_webhooks):
        if sys.argv[1:] and case.__name__.removeprefix("time_") not in sys.argv[1:]:
            continue
        with (
            tempfile.TemporaryDirectory(prefix="stacktool-bench-") as name,
            Sandbox(Path(name, "sandbox")) as sandbox,
        ):
            case(Clone(sandbox, Path(name)))


if __name__ == "__main__":
    main()
