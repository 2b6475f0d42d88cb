"""Deliveries come twice and shuffled, and the server is killed at each of its writes."""

import random
import threading

import flask
import pytest

from stacktool.sandbox.web.traffic import InjectedFailure
from tests.support.bot_server import eventually, serve_fixture  # noqa: F401
from tests.support.landing import titles_on
from tests.support.reverts import branches, labels

MOST_REQUESTS = 1000


def is_write(request):
    if request.path.endswith("/graphql"):
        return request.get_json()["query"].lstrip().startswith("mutation")
    if request.path.startswith("/api/"):
        return request.method != "GET" and not request.path.endswith("/access_tokens")
    return "git-receive-pack" in request.url


class Tripwire:
    """Counts writes as they come, since the server's threads interleave their reads freely."""

    def __init__(self, github, server, when, place):
        self.github, self.server, self.when, self.place = github, server, when, place
        self.trunk_at_each_write = []
        self.has_struck = False
        self._lock = threading.Lock()
        for n in range(1, MOST_REQUESTS):
            github.sandbox.on_request(n, when, self._see)

    def _see(self):
        with self._lock:
            if self.has_struck or not is_write(flask.request):
                return
            self.trunk_at_each_write.append(self.github.git("rev-parse", "main"))
            if len(self.trunk_at_each_write) == self.place:
                self.server.kill()
                self.has_struck = True
                raise InjectedFailure("drop", "rest")


class Rounds:
    """In each, a new PR gets commands, which take effect whatever befalls the server."""

    def __init__(self, alice, github, bot, server):
        self.alice, self.github, self.bot, self.server = alice, github, bot, server
        self.sandbox = github.sandbox
        self.landed = []
        self.sandbox.record_events(app=True)

    def play(self, when, place):
        number, dice = len(self.github.pulls()) + 1, random.Random(f"{when} {place}")
        self.alice.check_out("main")
        self.alice.stack(f"Change{number}")
        self.alice.run("submit")
        self.github.review(number)
        self.landed.append(f"Change{number} (#{number})")
        self.ask(number)

        wire = Tripwire(self.github, self.server, when, place)
        self._deliver_all(dice, lambda: wire.has_struck or self.server.is_idle)
        self.sandbox.clear_faults()
        if wire.has_struck:
            self.server.start().finish_work()
            self._deliver_all(dice, lambda: self.server.is_idle)

        self._check(number, f"killed {when} write {place}")
        return wire

    def _deliver_all(self, dice, is_over):
        acknowledged = set()
        while deliveries := self.sandbox.take_events() * 2:
            dice.shuffle(deliveries)
            acknowledged |= {each.guid for each in deliveries if self.server.deliver(each) == 202}
            eventually(is_over)
        assert acknowledged <= {guid for (guid,) in self.server.rows("SELECT guid FROM deliveries")}

    def _check(self, number, fault):
        github = self.github
        self.check_effects(number, fault)
        assert titles_on(github) == self.landed, fault
        comments = [each["body"] for each in github.rest("GET", f"issues/{number}/comments")]
        assert len(comments) == len(set(comments)), fault
        assert github.pull(number)["state"] == "closed", fault
        assert github.git("for-each-ref", "refs/heads/gh", "refs/stacktool/bot") == "", fault
        assert self.server.troubles() == [], fault


class Landings(Rounds):
    def ask(self, number):
        self.github.rest("POST", "labels", name=f"round-{number}")
        self.bot.comment(number, f"@stackbot label round-{number}")
        self.bot.comment(number, "@stackbot land")

    def check_effects(self, number, fault):
        labelled, landed = self.bot.replies(number)
        assert f"round-{number}" in labelled, fault
        assert "This is on `main`" in landed, fault
        assert labels(self.github, number) == [f"round-{number}"], fault


class Reverts(Rounds):
    def ask(self, number):
        self.alice.run("land")
        self.sandbox.take_events()
        self.bot.comment(number, "@stackbot revert -m Hangs")
        self.bot.comment(number, "@stackbot reland")
        self.landed.append(f'Revert "Change{number}" (#{number})')

    def check_effects(self, number, fault):
        reverted, relanded = self.bot.replies(number)
        assert self.github.git("rev-parse", "main") in reverted, fault
        assert f"#{number + 1} relands it" in relanded, fault
        assert len(self.github.pulls()) == number + 1, fault
        assert labels(self.github, number) == ["reverted"], fault
        heads = [pull["head"]["ref"] for pull in self.github.pulls("open")]
        assert branches(self.github) == sorted(["main", *heads]), fault


@pytest.mark.long
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("kind", [Landings, Reverts])
def test_each_command_takes_effect_once(kind, when, alice, github, bot, serve, pytestconfig):
    server = serve(as_app=True)
    server.finish_work()
    rounds = kind(alice, github, bot, server)
    trunks = rounds.play(when, None).trunk_at_each_write
    landing = trunks.count(trunks[0]) + (when == "after")
    is_thorough = pytestconfig.getoption("--every-fault")

    places = range(1, len(trunks) + 1) if is_thorough else [landing]
    spared = [place for place in places if not rounds.play(when, place).has_struck]

    print(f"{len(trunks)} writes; spared {spared}")
    # Two threads may both add a reaction, so a round can be that much shorter than the rehearsal.
    assert all(place > max(landing, len(trunks) - 4) for place in spared)
