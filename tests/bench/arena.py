"""One sandbox and one clone, in which either tool runs as a real process and is measured."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stacktool.sandbox import Sandbox
from tests.bench.wiretap import Exchange, Wiretap
from tests.conformance.tools import GHSTACK
from tests.support.github import GitHubWebsite
from tests.support.person import Person

PROGRAMS = {"stacktool": Path(sys.executable).with_name("stacktool"), "ghstack": GHSTACK}

_KEPT_VARIABLES = ("PATH", "LANG", "TMPDIR")
_GIT_SETTINGS = "[init]\ntemplateDir =\n[maintenance]\nauto = false\n[gc]\nauto = 0\n"


class Run(NamedTuple):
    start: float
    seconds: float
    cpu: float  # the tool's, and that of the git that it starts
    output: str
    log: list[dict]  # the sandbox's
    exchanges: list[Exchange]
    most_in_flight: int

    def count(self, *kinds):
        return sum(request["kind"] in kinds for request in self.log)


class Arena:
    def __init__(self, sandbox, github, folder):
        self.sandbox, self.github, self.folder = sandbox, github, folder
        self.wiretap = Wiretap(sandbox)
        self.author = Person(github, "alice", folder / "clone")
        # Both tools take the token from ~/.ghstackrc, and their git asks a credential helper.
        self.author.env = sandbox.env("alice")
        token = self.author.env.pop("GH_ENTERPRISE_TOKEN")
        Path.home().joinpath(".ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {sandbox.host}\n"
            f"github_oauth = {token}\ngithub_username = alice\n"
        )
        self._hub_snapshots = {}

    def start_afresh(self):
        self.sandbox.reset()
        shutil.rmtree(self.author.path, ignore_errors=True)
        self.author.path.mkdir()
        self.author.git("clone", self.sandbox.clone_url, ".")
        self.author.git("switch", "--create", "topic")

    def enter(self, name, prepare):
        """Put GitHub and the clone in the state that `prepare` leads to. It runs only once."""
        hub, saved = self.sandbox._site.hub, self.folder / name
        places = {"remote": self.sandbox.git_dir, "clone": self.author.path}
        if name not in self._hub_snapshots:
            prepare()
            self.sandbox.catch_up()
            for part, place in places.items():
                shutil.copytree(place, saved / part)
            self._hub_snapshots[name] = hub.snapshot()
            return
        with hub.lock:
            hub.git.close()
            for part, place in places.items():
                shutil.rmtree(place)
                shutil.copytree(saved / part, place)
            hub.restore(self._hub_snapshots[name])
        self.author.git("update-index", "--refresh")

    def run(self, *command, latency=False, env=None):
        """The first word may be the name of a tool."""
        command = [PROGRAMS.get(command[0], command[0]), *command[1:]]
        env = {**os.environ, **self.author.env, **(env or {})}
        self.sandbox.clear_requests()
        self.wiretap.exchanges = []
        self.wiretap.charge_latency(latency)
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            start = time.time()  # The clock of git's traces.
            process = subprocess.Popen(command, cwd=self.author.path, env=env, **streams)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.time() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            said = output.read()
        self.wiretap.charge_latency(False)
        assert process.returncode == 0, f"{command} failed:\n{said}"
        assert self.sandbox.errors == []
        cpu, log = usage.ru_utime + usage.ru_stime, self.sandbox.requests()
        exchanges = sorted(self.wiretap.exchanges)
        return Run(start, seconds, cpu, said, log, exchanges, self.wiretap.most_in_flight)

    def count_git_processes(self, *command):
        """Those that the tool itself starts. Tracing slows git, so this run is not timed."""
        trace = self.folder / "trace"
        trace.write_text("")
        run = self.run(*command, env={"GIT_TRACE2": str(trace)})
        # The name of a process that git started has its parent's in front.
        lines = trace.read_text(errors="replace").splitlines()
        return run, sum("/" not in line.split("(")[-1] for line in lines if " cmd_name " in line)


@contextmanager
def open_arena():
    """Also seals this process's environment, which the tools inherit."""
    with tempfile.TemporaryDirectory(prefix="stacktool-bench-") as name:
        folder = Path(name)
        kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        os.environ.clear()
        os.environ |= {**kept, "HOME": name, "GIT_CONFIG_NOSYSTEM": "1"}
        (folder / ".gitconfig").write_text(_GIT_SETTINGS)
        with Sandbox(folder / "sandbox") as sandbox, GitHubWebsite(sandbox) as github:
            yield Arena(sandbox, github, folder)
