"""The copies that stand in for a scenario's set-up, and the times when they must not."""

import pytest

from tests.support.person import Person
from tests.support.setup_cache import SetupCache


@pytest.fixture
def start(github, sandbox, tmp_path):
    """Begins again, as the next test would."""
    (tmp_path / "setup_cache").mkdir()
    setup_cache = SetupCache(tmp_path / "setup_cache", copying=True)

    def begin(name):
        sandbox.reset()
        sandbox.on_ref_update = github.note_ref_move
        github.ref_moves.clear()
        return setup_cache.clone(github, "alice", tmp_path / name, "topic")

    return begin


def test_a_copy_looks_like_the_set_up_and_can_be_continued(start, github, sandbox):
    def seen(person):
        outcome = person.submitted_stack("A", "B")
        observed = [sandbox.requests(), sandbox.graphql_documents, list(github.ref_moves)]
        person.git("diff-files", "--exit-code")
        return outcome, observed, github.pulls(), person.git("show-ref", "--head")

    played = seen(start("first"))
    second = start("second")

    assert seen(second) == played
    second.amend({"b.txt": "new\n"})
    assert second.submit().column("action") == ["unchanged", "updated"]
    assert seen(start("third")) == played


@pytest.mark.long
def test_a_set_up_that_follows_another_is_told_apart_by_it(start):
    for name, first in [("one", "A"), ("two", "B"), ("three", "A")]:
        person = start(name)
        person.set_up(Person.stack, first)

        assert person.submitted_stack("C").column("title") == [first, "C"]


@pytest.mark.parametrize(
    ("change", "plays"),
    [
        (lambda person, sandbox: None, 1),
        (lambda person, sandbox: person.install_hook("pre-push", "true"), 2),
        (lambda person, sandbox: person.git("config", "user.name", "Al"), 2),
        (lambda person, sandbox: person.git("config", "--global", "user.name", "Al"), 2),
        (lambda person, sandbox: person.env.update(NO_COLOR="1"), 2),
        (lambda person, sandbox: person.github.git("branch", "other", "main"), 2),
        (lambda person, sandbox: sandbox.protect("main"), 2),
        (lambda person, sandbox: sandbox.lag(requests=1), 2),
        (lambda person, sandbox: sandbox.fail_request(1), 2),
        (lambda person, sandbox: sandbox.rate_limit(after_writes=1), 2),
    ],
)
@pytest.mark.long
def test_a_set_up_is_played_again_from_any_other_start(start, sandbox, change, plays):
    players = []

    def prepare(person):
        players.append(person)

    start("first").set_up(prepare)
    second = start("second")
    change(second, sandbox)
    second.set_up(prepare)

    assert len(players) == plays
