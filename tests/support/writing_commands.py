"""One run of each command that writes: what leads up to it, and how to tell that it is done."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support import ci, landing
from tests.support.promises import assert_nothing_is_stray


class WritingCommand(NamedTuple):
    """A command line, with the set-up before it and the check after it."""

    words: str
    prepare: Callable
    is_done: Callable
    # What a rerun may answer if the first run got as far as finishing.
    second_code: int = 0

    def start(self, person):
        person.set_up(self.prepare)
        person.write({"notes.txt": "untracked\n"})
        return self.words.split()

    def finish(self, person):
        rerun = person.run(*self.words.split(), expect=None)
        assert rerun.code in (0, self.second_code), rerun.err
        assert self.is_done(person)
        assert (person.path / "notes.txt").read_text() == "untracked\n"
        assert person.git("status", "--porcelain") == "?? notes.txt"


def _new(person):
    person.stack("A", "B")


def _submitted(person):
    _new(person)
    person.submit()


def _amended(person):
    _submitted(person)
    person.amend({"a.txt": "new\n"}, at="HEAD~")


def _staged(person):
    _submitted(person)
    person.write({"a.txt": "new\n"})
    person.git("add", "a.txt")


def _behind(person):
    _submitted(person)
    person.push_to_trunk("Newer")
    person.git("switch", "topic")


def _pushed_to(person):
    _submitted(person)
    person.push_to_trunk("Fix", {"a.txt": "new\n"}, branch="gh/alice/1/head")
    person.git("switch", "topic")


def _retitled(person):
    _submitted(person)
    person.github.rest("PATCH", "pulls/1", title="Better")


def _away(person):
    _submitted(person)
    person.check_out("main")


def _approved(person):
    _submitted(person)
    person.github.review(1)
    person.github.review(2)


def _landed(person):
    _approved(person)
    person.run("land")
    person.git("switch", "--create", "mend", "origin/main")


def _with_a_lane(person):
    ci.set_lanes(person, ci.lane("cuda", run="true"))
    person.commit("Kernel", {"cuda/kernel.txt": "fast\n"})
    person.submit()


def _is_submitted(person):
    again = person.submit()
    assert_nothing_is_stray(person.github, again.changes)
    return again.column("action") == ["unchanged", "unchanged"]


def _has_titles(*titles):
    return lambda person: tuple(person.git("log", "--format=%s").split("\n")[:-1]) == titles


def _is_folded(person):
    return person.git("show", "HEAD~:a.txt") == "new" and _has_titles("B", "A")(person)


def _has_landed(person):
    landing.assert_finished(person.github, [1, 2])
    return True


WRITING_COMMANDS = {
    "first submit": WritingCommand("submit", _new, _is_submitted),
    "submit": WritingCommand("submit", _amended, _is_submitted),
    "land": WritingCommand("land 2", _approved, _has_landed),
    "amend": WritingCommand("amend 1", _staged, _is_folded, second_code=2),
    "absorb": WritingCommand("absorb", _staged, _is_folded, second_code=2),
    "rebase": WritingCommand("rebase", _behind, _has_titles("B", "A", "Newer")),
    "pull": WritingCommand("pull", _pushed_to, _is_folded),
    "sync": WritingCommand("sync", _retitled, _has_titles("B", "Better")),
    "unlink": WritingCommand("unlink", _submitted, lambda person: "/pull/" not in person.message()),
    "link": WritingCommand("link D7 2", _submitted, lambda person: "D7" in person.github.body(2)),
    "close": WritingCommand(
        "close 2", _submitted, lambda person: person.github.pull(2)["closed_at"]
    ),
    "checkout": WritingCommand("checkout 2", _away, _has_titles("B", "A")),
    "revert": WritingCommand(
        "revert 2 -m Broken", _landed, lambda p: not (p.path / "b.txt").exists(), second_code=3
    ),
    "ci": WritingCommand(
        "ci trigger",
        _with_a_lane,
        lambda person: person.run("ci", "status", "--json").json["lanes"][0]["state"] == "passed",
    ),
}
