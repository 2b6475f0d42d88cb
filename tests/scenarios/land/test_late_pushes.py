"""An update that is pushed while its PR lands is kept, and its author is told, on every route."""

import os
import re
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support.bot import bot  # noqa: F401
from tests.support.direct import approved_direct_stack
from tests.support.faults import COMMENT, MERGE, PUSH, meanwhile, mutation, run_and_be_killed
from tests.support.landing import (
    EventfulClock,
    approved_stack,
    assert_finished,
    comments_on,
    ordinary_pull,
    set_policy,
    titles_on,
)

HEAD, ORIG = "gh/alice/1/head", "gh/alice/1/orig"


@contextmanager
def submit_that_has_read(person):
    """A real `submit` of an update, held just before its push. Yields the way to let it finish."""
    has_read, may_push = person.path / ".git/has-read", person.path / ".git/may-push"
    os.mkfifo(has_read)
    os.mkfifo(may_push)
    person.install_hook("pre-push", f'rm "$0"; echo > "{has_read}"; cat "{may_push}"')
    person.amend({"update.txt": "late\n"})
    process = person.spawn("submit")

    def finish():
        may_push.write_text("")
        process.communicate()

    try:
        has_read.read_text()
        yield finish
    finally:
        process.kill()
        process.communicate()


def warnings_on(github, number):
    return [body for body in comments_on(github, number) if "have not landed" in body]


def assert_kept_and_told(github, said, branches=(HEAD, ORIG), number=1):
    for branch in branches:
        assert github.git("show", f"{branch}:update.txt") == "late"
    assert "update.txt" not in github.git("ls-tree", "main")
    tip = github.git("rev-parse", branches[0])
    (warning,) = warnings_on(github, number)
    assert warning.startswith(f"@alice: {tip} was pushed")
    assert f"{tip[:10]} did not land, so {branches[0]} was kept" in said
    pull = github.pull(number)
    assert not (pull["merged_at"] and pull["head"]["sha"] == tip)


@pytest.mark.parametrize("place", [PUSH, COMMENT], ids=["after the trunk", "after the comment"])
def test_a_submit_between_the_push_and_the_cleanup(alice, bob, github, sandbox, place):
    approved_stack(alice, "A")

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, place, "after", finish):
        said = bob.run("land", 1).err

    assert titles_on(github) == ["A (#1)"]
    assert_kept_and_told(github, said)
    assert github.writes_by(lambda: bob.run("land", 1)) == []


@pytest.mark.long
def test_only_the_pull_request_that_was_updated_keeps_its_branches(alice, bob, github, sandbox):
    approved_stack(alice, "A", "B")

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, PUSH, "after", finish):
        said = bob.run("land", 2).err

    assert_finished(github, [1])
    assert_kept_and_told(github, said, ("gh/alice/2/head", "gh/alice/2/orig"), number=2)


@pytest.mark.long
def test_a_submit_before_github_notices_the_push(alice, bob, github, sandbox):
    approved_stack(alice, "A")

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, PUSH, "after", finish):
        sandbox.lag(requests=30)
        said = bob.run("land", 1).err

    sandbox.finish_background_work()
    assert_kept_and_told(github, said)


@pytest.mark.long
def test_a_deletion_that_a_cap_splits_takes_no_branch_of_the_update(alice, bob, github, sandbox):
    approved_stack(alice, "A")

    def finish_then_cap():
        finish()
        sandbox.cap_refs_per_push(1)

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, PUSH, "after", finish_then_cap):
        said = bob.run("land", 1).err

    assert_kept_and_told(github, said)
    assert "gh/alice/1/base" in github.branches()


@pytest.mark.long
@pytest.mark.parametrize(
    ("place", "when"), [(PUSH, "before"), (mutation("closePullRequest"), "before")], ids=str
)
def test_a_submit_to_a_direct_stack(alice, bob, github, sandbox, place, when):
    approved_direct_stack(alice, "push", "A")

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, place, when, finish):
        said = bob.run("land", 1).err

    assert_kept_and_told(github, said)


@pytest.mark.long
def test_a_submit_just_after_github_has_merged(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    sandbox.protect("main", approvals=1)
    sandbox.offer_async_merge(False)

    with submit_that_has_read(alice) as finish, meanwhile(sandbox, MERGE.nth(2), "after", finish):
        said = bob.run("land", 1).err

    assert titles_on(github) == ["A (#1)"]
    assert_kept_and_told(github, said)


@pytest.mark.long
def test_a_submit_just_after_the_queue_has_merged_for_the_bot(alice, github, sandbox, bot):  # noqa: F811
    approved_stack(alice, "A")
    sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    sandbox.set_squash_message("PR_BODY")
    sandbox.hold_merge_queue()

    with submit_that_has_read(alice) as finish:
        bot.say(1, "@stackbot land")
        sandbox.hold_merge_queue(False)
        sandbox.finish_background_work()
        finish()
    bot.dispatch(verdicts=(1,))

    assert_kept_and_told(github, bot.replies(1)[0])


@pytest.mark.long
@pytest.mark.parametrize("closes", [False, True], ids=["left open", "closed"])
def test_an_importer_lands_the_version_before_a_submit(alice, bob, clone_as, github, closes):
    set_policy(alice, '[land]\nvia = "external"\n[land.external]\nlabel = "ready"\n')
    approved_stack(alice, "A")
    importer = clone_as("carol")

    def submit_then_import():
        finish()
        importer.push_to_trunk("A (#1)\n", {"a.txt": "a\n"})
        if closes:
            github.edit(1, state="closed")

    with submit_that_has_read(alice) as finish:
        bob.clock = EventfulClock(submit_then_import)
        said = bob.run("land", 1).err

    assert_kept_and_told(github, said)


@pytest.mark.long
def test_a_push_to_an_ordinary_branch(alice, bob, github, sandbox):
    sandbox.delete_heads_on_merge()
    alice.stack("A")
    github.review(ordinary_pull(alice, "topic", "A"))
    late = partial(alice.push_to_trunk, "Late", {"update.txt": "late\n"}, branch="topic")

    with meanwhile(sandbox, mutation("closePullRequest"), "after", late):
        said = bob.run("land", 1).err

    assert_kept_and_told(github, said, ["topic"])


@pytest.mark.long
@pytest.mark.parametrize("is_direct", [False, True], ids=["merged", "still open"])
def test_a_rerun_after_a_kill_tells_the_author(alice, bob, clone_as, github, is_direct):
    approved_direct_stack(alice, "push", "A") if is_direct else approved_stack(alice, "A")

    with submit_that_has_read(alice) as finish:
        run_and_be_killed(bob, ["land", "1"], PUSH, "after")
        finish()

    assert_kept_and_told(github, clone_as("carol").run("land", 1).err)


@pytest.mark.long
def test_a_new_pull_request_on_the_same_branches_is_no_late_push(alice, bob, github):
    approved_stack(alice, "A")
    bob.run("land", 1)
    alice.check_out("main")
    alice.stack("B")
    alice.git("push", "origin", f"HEAD:refs/heads/{HEAD}")

    assert github.writes_by(lambda: bob.run("land", 1)) == []


@pytest.mark.long
def test_an_importers_own_edit_is_no_late_push(alice, bob, clone_as, github):
    set_policy(alice, '[land]\nvia = "external"\n[land.external]\nlabel = "ready"\n')
    approved_stack(alice, "A")
    importer = clone_as("carol")
    bob.clock = EventfulClock(partial(importer.push_to_trunk, "A (#1)\n", {"a.txt": "A\n"}))

    assert "pushed to" not in bob.run("land", 1).err
    assert comments_on(github, 1) == []


@pytest.mark.long
def test_following_the_warning_puts_the_update_in_a_new_pull_request(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    with submit_that_has_read(alice) as finish, meanwhile(sandbox, PUSH, "after", finish):
        bob.run("land", 1)

    for command in re.findall("`stacktool ([^`]+)`", warnings_on(github, 1)[0]):
        alice.run(*command.split())

    assert [pull["number"] for pull in github.pulls("open")] == [2]
    assert github.files(2) == ["update.txt"]
