"""A merge queue writes its own message, and merges whatever the gate says later."""

import pytest

from tests.support.landing import (
    EventfulClock,
    approved_stack,
    land,
    message_on,
    ordinary_pull,
    titles_on,
)


def test_a_stack_is_queued_only_where_its_description_becomes_the_message(alice, github, sandbox):
    alice.commit("A\n\nWhy.\n\nDifferential Revision: D77\n")
    alice.submit()
    github.edit_body(1, "Why.", "Why.<!-- unseen -->")
    github.edit_body(1, "Differential Revision: D77", "")
    github.review(1)
    sandbox.add_ruleset("main", approvals=1, merge_queue=True)

    said = alice.refused("land")
    assert "[ghstack-poisoned]" in said and "title and description" in said
    sandbox.set_squash_message("BLANK")
    assert "lacks its revision D77" in alice.refused("land")
    sandbox.set_squash_message("PR_BODY")
    land(alice)

    assert "Why.\n" in message_on(github) and "unseen" not in message_on(github)
    assert alice.run("show", "D77", "--json").json["commit"] == github.git("rev-parse", "main")


@pytest.mark.long
@pytest.mark.parametrize("where", ["PR_BODY", "COMMIT_MESSAGES"])
@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("This reverts commit {earlier}.", "claims a revert"),
        ("Differential Revision: D5", "names D5 of another change"),
        ("Reviewed-by: carol", "has the line 'Reviewed-by: carol'"),
    ],
)
def test_a_message_that_would_mislead_is_not_queued(alice, github, sandbox, where, line, fault):
    alice.push_to_trunk("Earlier\n\nDifferential Revision: D5\n")
    line = line.format(earlier=alice.head())
    alice.commit(f"A\n\n{line * (where == 'COMMIT_MESSAGES')}\n")
    ordinary_pull(alice, "topic", "A", line * (where == "PR_BODY"))
    sandbox.add_ruleset("main", approvals=1, dismiss_stale=True, merge_queue=True)
    sandbox.set_squash_message(where)
    sandbox.allow_auto_merge()

    assert fault in alice.refused("land", 1, "--auto")
    github.review(1)
    assert fault in alice.refused("land", 1)


@pytest.mark.long
def test_doctor_names_the_setting_that_a_queue_needs(alice, sandbox):
    sandbox.add_ruleset("main", merge_queue=True)

    assert "title and description" in " ".join(alice.run("doctor", expect=1).out.split())


@pytest.mark.long
def test_a_pull_whose_check_fails_in_the_queue_is_taken_out(alice, github, sandbox):
    approved_stack(alice, "A")
    sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    sandbox.set_squash_message("PR_BODY")
    sandbox.hold_merge_queue()
    alice.clock = EventfulClock(
        *[lambda: None] * 3, lambda: github.set_status(1, "cuda", "failure")
    )

    assert "1 check failed: cuda" in alice.run("land", expect=1).err

    sandbox.hold_merge_queue(False)
    sandbox.finish_background_work()
    assert (titles_on(github), github.pull(1)["base"]["ref"]) == ([], "gh/alice/1/base")
