"""Fail each Conduit call of a submit, and each call of an import or export. A rerun must finish.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import pytest

from tests.support.faults import run_and_be_killed, traffic_ahead
from tests.support.phabricator import (
    PhabricatorWebsite,
    adding,
    ask_for_revisions,
    phabricator_fixture,  # noqa: F401
)


def first_submit(alice, phabricator):
    ask_for_revisions(alice)
    alice.commit("A\n\nAbout A.\n\nReviewers: bob\n")
    alice.stack("B")


def update(alice, phabricator):
    """A reorder, with new words for one revision and new code for the other."""
    ask_for_revisions(alice)
    alice.submitted_stack("B", "A")
    alice.rebase_interactively("pick 1", "pick 0")
    alice.amend(at="HEAD~", replace=("About A.", "More about A.\n\nReviewers: bob"))
    alice.amend({"b.txt": "new\n"})


def check_stack(alice, phabricator):
    changes = alice.submit().changes
    bottom, top = (int(change["revision"][1:]) for change in changes)
    assert len(phabricator.revisions()) == len(alice.github.pulls()) == 2
    assert (phabricator.edges(), phabricator.reviewers(bottom)) == (
        {(top, bottom)},
        {"bob": "added"},
    )
    for number, change in zip((bottom, top), changes, strict=True):
        revision, prose = (
            phabricator.revision(number),
            alice.message(change["commit"]).split("\n")[2],
        )
        assert revision["summary"] == f"{prose}\n\nPull Request: {change['url']}"
    assert "+" + (alice.path / "b.txt").read_text() in phabricator.patch(top)
    assert len(phabricator.diffs(bottom)) == 1


def contribution(alice, phabricator):
    alice.commit("Fix")
    alice.github.sandbox.propose_from_fork("mallory", alice.path, "topic")


def new_revision(alice, phabricator):
    phabricator.create(adding("fix.txt"))


def newer_revision(alice, phabricator):
    phabricator.create(title="Old")
    alice.run("phab", "export", "D1")
    phabricator.update(1, adding("fix.txt"))
    phabricator.edit(1, {"title": "Title"})


def check_pair(alice, phabricator):
    (revision,), (pull,) = phabricator.revisions(), alice.github.pulls()
    assert revision["title"] == pull["title"] == "Title"
    assert (alice.github.files(1), "fix.txt" in phabricator.patch(1)) == (["fix.txt"], True)
    assert len(alice.github.rest("GET", "issues/1/comments")) == 1


@dataclass(frozen=True)
class Story:
    prepare: Callable
    command: tuple[str, ...]
    check: Callable
    most_points: int  # tests are listed before any runs, and those past the last point skip

    def points(self, person):
        """The places of the calls to fail. The other sweep has submit's calls to GitHub."""
        is_submit = self.command == ("submit",)
        traffic = enumerate(traffic_ahead(person, self.command), 1)
        points = [place for place, (kind, _) in traffic if kind == "conduit" or not is_submit]
        assert 0 < len(points) <= self.most_points
        return points


STORIES = {
    "first": Story(first_submit, ("submit",), check_stack, 12),
    "update": Story(update, ("submit",), check_stack, 14),
    "import": Story(contribution, ("phab", "import", "1"), check_pair, 9),
    "export": Story(new_revision, ("phab", "export", "D1"), check_pair, 10),
    "reexport": Story(newer_revision, ("phab", "export", "D1"), check_pair, 10),
}
SAMPLE = [
    ("update", 8, "after", "kill"),
    ("import", 7, "after", "drop"),
    ("export", 8, "after", "502"),
]
EVERY_FAULT = [
    (name, point, when, how)
    for name, story in STORIES.items()
    for point in range(1, story.most_points + 1)
    for when, how in product(["before", "after"], ["502", "drop", "kill"])
]


def pytest_generate_tests(metafunc):
    is_full = metafunc.config.getoption("--every-fault")
    if "how" in metafunc.fixturenames:
        metafunc.parametrize(("name", "point", "when", "how"), EVERY_FAULT if is_full else SAMPLE)


def prepare(alice, story):
    with PhabricatorWebsite(alice.github.sandbox) as phabricator:
        story.prepare(alice, phabricator)


def test_a_rerun_finishes_the_job(alice, github, phabricator, sandbox, name, point, when, how):
    story = STORIES[name]
    alice.opening(prepare, story)
    if not (call := next(iter(story.points(alice)[point - 1 :]), None)):
        pytest.skip("The command makes fewer calls.")

    if how == "kill":
        run_and_be_killed(alice, story.command, call, when)
        if story.command == ("submit",):
            alice.amend(at="HEAD~", replace=("bout A.", "bout A, reworded."))
    else:
        sandbox.fail_request(call, when, how)
    said = alice.run(*story.command).err

    assert "edited" not in said
    assert github.writes_by(lambda: alice.run(*story.command)) == []
    story.check(alice, phabricator)


def test_a_colleague_can_finish_a_killed_submit_after_rewording(alice, bob, phabricator):
    story = STORIES["first"]
    alice.opening(prepare, story)
    run_and_be_killed(alice, story.command, story.points(alice)[-1], "after")
    bob.check_out("gh/alice/2/orig")
    bob.amend(replace=("B\n\nAbout B.", "New title\n\nNew words."))

    check_stack(bob, phabricator)
    assert phabricator.revision(2)["title"] == "New title"
