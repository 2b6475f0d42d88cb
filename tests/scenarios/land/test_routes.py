"""`land` where GitHub merges, and where somebody else owns the trunk."""

import pytest

from tests.support.faults import MERGE, meanwhile
from tests.support.landing import (
    EventfulClock,
    approved_stack,
    assert_finished,
    comments_on,
    land,
    message_on,
    ordinary_pull,
    titles_on,
)


def merge_requests(sandbox):
    return [e.path.rpartition("/")[2] for e in sandbox.rest_exchanges if e.method == "PUT"]


@pytest.mark.parametrize("is_async", [True, False], ids=["async", "old route"])
def test_a_trunk_that_takes_only_pull_requests_gets_them_one_by_one(
    alice, github, sandbox, is_async
):
    alice.commit("A\n", None, "--author", "Dana <dana@example.com>")
    approved_stack(alice, "B")
    github.review(1)
    # Only the rejected push shows this rule to someone who is not an admin.
    sandbox.protect("main", **({"approvals": 1} if is_async else {"pull_requests": True}))
    sandbox.offer_async_merge(is_async)
    if is_async:
        sandbox.lag(requests=2)
    else:
        sandbox.delete_heads_on_merge()

    result = land(alice)

    assert (result.json["via"], titles_on(github)) == ("merge", ["A (#1)", "B (#2)"])
    assert result.column("commit") == github.git("rev-parse", "main~", "main").split()
    assert github.git("rev-parse", "main^{tree}") == alice.head("HEAD^{tree}")
    assert "Co-authored-by: Dana <dana@example.com>" in message_on(github, "main~")
    assert message_on(github).endswith(" below=1")
    assert "poisoned" not in github.git("log", "main")
    assert ("merge" in merge_requests(sandbox)) is not is_async
    assert sandbox.shown_files(2) == [{"b.txt"}]
    assert_finished(github, [1, 2])


@pytest.mark.long
def test_a_stop_halfway_says_what_landed_and_a_rerun_continues(alice, bob, github, sandbox):
    for number in approved_stack(alice, "A", "B"):
        github.set_status(number, "cuda", "success")
    sandbox.add_ruleset("main", approvals=1, required_checks=["cuda"], strict=True)
    bob.clock = EventfulClock(*[lambda: None] * 2, lambda: github.set_status(2, "cuda", "failure"))

    stopped = land(bob, 2, expect=1)

    assert "Only #1 landed on main" in stopped.err and "1 check failed: cuda" in stopped.err
    assert stopped.column("action") == ["landed", "skipped"]
    assert_finished(github, [1])
    assert github.pull(2)["base"]["ref"] == "gh/alice/2/base"
    # Land's own pushes neither void the approval nor stand in the author's way.
    alice.rebase_on_trunk()
    alice.amend(replace=("About B", "More on B"))
    alice.submit("--no-skip")
    github.set_status(2, "cuda", "success")
    land(bob, 2)
    assert_finished(github, [1, 2])


@pytest.mark.long
def test_an_approval_that_github_dismisses_is_reported_or_awaited(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    sandbox.protect("main", approvals=1, dismiss_stale=True)

    assert "the review by bob was dismissed" in alice.run("land", expect=5).err

    alice.clock = EventfulClock(lambda: github.review(1))
    land(alice, "--wait")
    assert_finished(github, [1])


@pytest.mark.parametrize("is_async", [True, False], ids=["async", "old route"])
@pytest.mark.parametrize("queue", [False, True], ids=["direct", "queue"])
@pytest.mark.long
def test_a_push_just_before_the_merge_does_not_land(alice, bob, github, sandbox, is_async, queue):
    alice.stack("A")
    ordinary_pull(alice, "feature", "Feature")
    github.review(1)
    sandbox.add_ruleset("main", approvals=1, merge_queue=queue)
    sandbox.offer_async_merge(is_async)
    bob.check_out("feature")
    bob.commit("Sly\n\nStacktool-Landing: v1 by=alice\n")

    with meanwhile(sandbox, MERGE, "before", lambda: bob.git("push", "origin", "HEAD:feature")):
        assert "its head moved from" in alice.run("land", 1, expect=3).err
    assert titles_on(github) == []


@pytest.mark.long
def test_waivers_reach_the_trunk_though_the_head_is_replaced(alice, github, sandbox):
    approved_stack(alice, "A", "B")
    github.set_status(2, "flaky", "failure")
    sandbox.add_ruleset("main", approvals=1, required_checks=["cuda"], bypass=["alice"])

    land(alice, "--force", "--reason", "no GPUs")

    assert "Stacktool-Waived: checks were skipped (flaky and cuda): no GPUs" in message_on(github)


@pytest.mark.long
def test_after_a_stop_the_author_can_go_on_and_the_approval_stands(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    github.set_status(1, "cuda", "success")
    bob.push_to_trunk("Newer")
    sandbox.add_ruleset("main", approvals=1, required_checks=["cuda"], strict=True)
    bob.clock = EventfulClock(lambda: github.review(1, "REQUEST_CHANGES", "carol"))
    land(bob, 1, expect=5)
    assert github.pull(1)["base"]["ref"] == "gh/alice/1/base"

    github.review(1, login="carol")
    assert "Gave up" in bob.run("land", 1, "--timeout", 0, expect=5).err
    github.rest("PATCH", "pulls/1", "alice", base="gh/alice/1/base")
    github.set_status(1, "cuda", "success")
    land(alice, 1)
    assert "Reviewed-by: bob\nReviewed-by: carol\n" in message_on(github)


@pytest.mark.parametrize("is_async", [True, False], ids=["async", "old route"])
@pytest.mark.long
def test_a_merge_queue_is_used_and_followed(alice, github, sandbox, is_async):
    approved_stack(alice, "A", "B")
    github.set_status(1, "flaky", "failure")
    sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    sandbox.set_squash_message("PR_BODY")
    sandbox.offer_async_merge(is_async)
    sandbox.eject_from_merge_queue(2)

    said = alice.run("land", "--ignore-failing", expect=5).err

    assert "Only #1 landed on main. #2 was removed from the merge queue" in said
    assert "failing checks were ignored: flaky" in comments_on(github, 1)[0]
    land(alice)
    assert titles_on(github) == ["A (#1)", "B (#2)"]
    assert_finished(github, [2])
    assert github.branches() == {}


@pytest.mark.long
def test_an_ordinary_pull_request_is_brought_up_to_date_by_github(alice, bob, github, sandbox):
    alice.stack("A")
    ordinary_pull(alice, "feature", "Feature")
    github.review(1)
    github.set_status(1, "cuda", "success")
    bob.push_to_trunk("Newer")
    sandbox.protect("main", approvals=1, required_checks=["cuda"], strict=True)
    bob.clock = EventfulClock(*[lambda: github.set_status(1, "cuda", "success")] * 5)

    land(bob, 1)

    assert titles_on(github) == ["Newer", "Feature (#1)"]
    assert "update-branch" in merge_requests(sandbox)
    assert github.pull(1)["merged"]


@pytest.mark.long
def test_an_exported_trunk_is_never_pushed_to_but_its_owner_is_asked(alice, bob, github):
    exported = "\n\nfbshipit-source-id: 0123456789abcdef\n"
    bob.push_to_trunk(f"Exported{exported}")
    alice.rebase_on_trunk()
    approved_stack(alice, "A", "B")
    assert "[land.external]" in alice.refused("land", expect=2)

    policy = '[land.external]\ncomment = "@importer take it"\nlabel = "ready"\n'
    bob.push_to_trunk(f"Policy{exported}", {".stacktool.toml": policy})
    assert "Gave up after 0 min" in alice.run("land", "--timeout", 0, expect=5).err

    def export(title, number):
        bob.push_to_trunk(f"{title} (#{number}){exported}")
        github.edit(number, state="closed")

    alice.clock = EventfulClock(lambda: export("A", 1), lambda: export("B", 2))
    result = land(alice)

    assert (result.json["via"], result.column("action")) == ("external", ["landed", "landed"])
    assert result.column("commit")[1] == bob.head()
    assert [[c.split("\n")[0] for c in comments_on(github, n)] for n in (1, 2)] == [
        [],
        ["@importer take it"],
    ]
    assert [pull["labels"][0]["name"] for pull in github.pulls()] == ["ready", "ready"]


@pytest.mark.long
def test_a_head_that_changes_after_the_handover_stops_the_watch(alice, bob, github):
    bob.push_to_trunk("Exported\n\nPiperOrigin-RevId: 1\n")
    bob.push_to_trunk("Also\n\nPiperOrigin-RevId: 2\n")
    bob.push_to_trunk("By hand", {".stacktool.toml": '[land.external]\nlabel = "ready"\n'})
    approved_stack(alice, "A")
    github.set_status(1, "cuda", "failure")

    def resubmit():
        alice.amend({"unseen.txt": "x\n"})
        alice.submit()

    bob.clock = EventfulClock(resubmit)

    assert "its head moved from" in bob.run("land", 1, "--ignore-failing", expect=5).err
    assert "failing checks were ignored: cuda" in comments_on(github, 1)[0]
