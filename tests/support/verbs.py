"""One of the bot's verbs by itself: its options and its work, without claims or replies."""

import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module

import pytest

from stacktool.bot.command_context import CommandContext
from stacktool.bot.parse_comment import split_words
from stacktool.bot.repository import BotRepository, BotSetup
from stacktool.github.reads import PullKey
from stacktool.github.tokens import Token
from stacktool.model.pulls.conversation import Post
from tests.support.bot import Log
from tests.support.person import SkippingClock

_MOST_CALLS = 200


class Killed(BaseException):
    pass


class MortalClock(SkippingClock):
    """Whatever loses its connection pauses before it goes on, and that is where it dies."""

    is_doomed = False

    def sleep(self, seconds):
        if self.is_doomed:
            raise Killed
        super().sleep(seconds)


class Verbs:
    def __init__(self, github, folder):
        self.github = github
        self.clock = MortalClock()
        self._folder = folder
        self._clones = self._comments = 0
        self._is_partial = False

    @property
    def home(self):
        return self._folder / f"bot{self._clones}"

    def start_afresh(self, *, is_partial=False):
        self._clones += 1
        self._is_partial = is_partial

    def git(self, *args):
        command = ["git", "--git-dir", str(self.home / "acme/kernels.git"), *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def run(self, number, command, login="bob"):
        """As a new comment."""
        self._comments += 1
        self._last = number, command, login
        return self.rerun()

    def rerun(self):
        number, command, login = self._last
        name, *words = split_words(command)
        verb = getattr(import_module(f"stacktool.bot.commands.{name}"), name)
        task = verb.main(words, name, standalone_mode=False)
        sandbox = self.github.sandbox
        env = {**os.environ, **sandbox.env("stackbot")}
        setup = BotSetup(sandbox.host, self.home, env, self.clock, is_lasting=not self._is_partial)
        token = Token(sandbox.token("stackbot"), "a test")
        with BotRepository(setup, sandbox.repo, token, Log()) as station:
            loader = station.github.loader(station.repo)
            loader.ask([PullKey(number)])
            pull = loader.pulls[number]
            self.url = f"{pull.url}#issuecomment-{self._comments}"
            post = Post("IC", self.url, login, command, datetime.now(UTC), False, frozenset())
            return task.run(
                CommandContext(station, loader.repository, pull, post, login, "stackbot")
            )

    def refused(self, number, command, kind, login="bob"):
        """It fails and writes nothing. Returns what it said."""
        sandbox = self.github.sandbox
        sandbox.clear_requests()
        with pytest.raises(kind) as caught:
            self.run(number, command, login)
        assert not [request for request in sandbox.requests() if request["writes"]]
        return f"{caught.value.message}\n{getattr(caught.value, 'hint', '')}"

    def be_killed(self, number, command, writes):
        """At the call that follows this many writes, if one does."""
        sandbox = self.github.sandbox

        def doom():
            self.clock.is_doomed = True

        def count():
            if sum(bool(request["writes"]) for request in sandbox.requests()) == writes:
                sandbox.clear_faults()
                sandbox.fail_request(1, "before", "drop", doom)

        sandbox.clear_requests()
        for call in range(1, _MOST_CALLS):
            sandbox.on_request(call, "after", count)
        with suppress(Killed):
            self.run(number, command)
        assert sum(bool(request["writes"]) for request in sandbox.requests()) == writes
        sandbox.clear_faults()
        self.clock.is_doomed = False


def assert_on_trunks_tip(github, files):
    """These PRs are all that is open. Each shows its one file, in a line from the tip of main."""
    pulls, below = github.pulls("open"), "main"
    assert {pull["number"]: github.files(pull["number"]) for pull in pulls} == {
        number: [name] for number, name in files.items()
    }
    for head in (pull["head"]["ref"] for pull in pulls):
        orig = head.removesuffix("head") + "orig"
        found = github.git("rev-parse", f"{orig}^", f"{orig}^{{tree}}", below, f"{head}^{{tree}}")
        assert found.split()[:2] == found.split()[2:]
        below = orig


@pytest.fixture(name="verbs")
def verbs_fixture(github, tmp_path):
    return Verbs(github, tmp_path)
