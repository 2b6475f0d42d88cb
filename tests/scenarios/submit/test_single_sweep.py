"""Fail each remote call of `submit --single`, or kill it there. A rerun must finish."""

import pytest

from tests.support.faults import EDIT_PULL, OPEN_PULLS, PUSH, rest
from tests.support.sweeps import combine, sweep

SUBMIT = ("submit", "--single", "--json", "--reviewer", "bob", "--label", "perf")
FORK = rest("POST", "forks")
# Mallory may read the repository, but not push to it.
HEADS = {"alice": "acme:topic", "mallory": "mallory:topic"}


def first(person):
    person.stack("A")
    return "About A.\n"


def update(person):
    """New code, and words on both sides that must be merged."""
    person.commit("A\n\nFirst.\n\nSecond.\n\nThird.\n")
    person.run(*SUBMIT)
    person.github.edit_body(1, "Third.", "Three.")
    person.amend({"a.txt": "new\n"}, replace=("First.", "One."))
    return "One.\n\nSecond.\n\nThree.\n"


@pytest.mark.long
@sweep(
    "login prepare",
    [
        ("alice", first, PUSH, "after", "kill"),
        ("alice", first, OPEN_PULLS, "after", "kill"),
        ("alice", update, PUSH, "after", "kill"),
        ("alice", update, EDIT_PULL, "after", "kill"),
        ("mallory", first, FORK, "after", "kill"),
        ("mallory", first, FORK, "after", "drop"),
        ("mallory", first, PUSH, "after", "drop"),
        ("mallory", first, OPEN_PULLS, "after", "drop"),
    ],
    every=combine([("alice", first), ("alice", update), ("mallory", first)]),
)
def test_a_rerun_finishes_the_job(clone_as, github, login, prepare, fault):
    person = clone_as(login)
    person.git("switch", "--create", "topic")
    description = prepare(person)
    head = person.head()

    outcome = fault.run(person, *SUBMIT)
    if fault.kills:
        person.run(*SUBMIT)
    else:
        assert outcome.column("action") == ["created" if prepare is first else "updated"]

    (pull,) = github.pulls()
    assert (pull["head"]["label"], pull["head"]["sha"], person.head()) == (HEADS[login], head, head)
    assert pull["body"].replace("\r\n", "\n").endswith(description)
    if login == "alice":
        assert len(pull["labels"]) == len(pull["requested_reviewers"]) == 1
    assert github.writes_by(lambda: person.run(*SUBMIT)) == []
