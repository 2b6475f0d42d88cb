"""Fail each Conduit call of a submit, and each call of an import or export. A rerun must finish.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from tests.support.faults import CONDUIT, OPEN_PULLS, REQUEST, conduit, run_and_be_killed
from tests.support.phabricator import (
    PhabricatorWebsite,
    adding,
    ask_for_revisions,
    phabricator_fixture,  # noqa: F401
)
from tests.support.sweeps import combine, sweep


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
class Scenario:
    prepare: Callable
    command: tuple[str, ...]
    check: Callable


SCENARIOS = {
    "first": Scenario(first_submit, ("submit",), check_stack),
    "update": Scenario(update, ("submit",), check_stack),
    "import": Scenario(contribution, ("phab", "import", "1"), check_pair),
    "export": Scenario(new_revision, ("phab", "export", "D1"), check_pair),
    "reexport": Scenario(newer_revision, ("phab", "export", "D1"), check_pair),
}
EDIT_REVISION = conduit("differential.revision.edit")


def faults_at(place):
    return list(product([place], ["before", "after"], ["502", "drop", "kill"]))


def prepare(alice, scenario):
    with PhabricatorWebsite(alice.github.sandbox) as phabricator:
        scenario.prepare(alice, phabricator)


@sweep(
    "name",
    [
        ("update", EDIT_REVISION, "after", "kill"),
        ("import", EDIT_REVISION, "after", "drop"),
        ("export", OPEN_PULLS, "after", "502"),
    ],
    # The sweep of `submit` has its requests to GitHub.
    every=combine(["first", "update"], faults_at(CONDUIT))
    + combine(["import", "export", "reexport"], faults_at(REQUEST)),
)
def test_a_rerun_finishes_the_job(alice, github, phabricator, name, fault):
    scenario = SCENARIOS[name]
    alice.set_up(prepare, scenario)

    outcome = fault.run(alice, *scenario.command)
    if fault.kills:
        if scenario.command == ("submit",):
            alice.amend(at="HEAD~", replace=("bout A.", "bout A, reworded."))
        outcome = alice.run(*scenario.command)

    assert "edited" not in outcome.err
    assert github.writes_by(lambda: alice.run(*scenario.command)) == []
    scenario.check(alice, phabricator)


def test_a_colleague_can_finish_a_killed_submit_after_rewording(alice, bob, phabricator):
    scenario = SCENARIOS["first"]
    alice.set_up(prepare, scenario)
    run_and_be_killed(alice, scenario.command, EDIT_REVISION.nth(2), "after")
    bob.check_out("gh/alice/2/orig")
    bob.amend(replace=("B\n\nAbout B.", "New title\n\nNew words."))

    check_stack(bob, phabricator)
    assert phabricator.revision(2)["title"] == "New title"
