"""A waiting `land` among other people: what they can do to it, and what they cannot."""

import pytest

from tests.support.direct import approved_direct_stack
from tests.support.faults import REQUEST, meanwhile
from tests.support.landing import approved_stack, ordinary_pull, set_policy, titles_on

pytestmark = pytest.mark.long


def rewrite_reply(github, number, old, new):
    """Anyone with write access can edit the bot's comments."""
    reply = github.rest("GET", f"issues/{number}/comments")[1]
    assert old in reply["body"]
    body = reply["body"].replace(old, new)
    github.rest("PATCH", f"issues/comments/{reply['id']}", "alice", body=body)


@pytest.fixture
def guarded_pull(alice, github):
    """Its required check is red, and the bot could get past that."""
    alice.submitted_stack("A")
    github.sandbox.set_permission("stackbot", "admin")
    github.sandbox.protect("main", required_checks=["lint"])
    github.set_status(1, "lint", "failure")


@pytest.mark.usefixtures("guarded_pull")
def test_an_edited_reply_does_not_move_an_admins_pending_land_to_new_code(alice, github, bot):
    bot.say(1, "@stackbot land -f 'lint is down'", "carol")
    seen = github.pull(1)["head"]["sha"]
    alice.amend({"a.txt": "slipped in\n"})
    alice.submit()
    rewrite_reply(github, 1, seen, github.pull(1)["head"]["sha"])
    github.review(1)

    bot.dispatch(verdicts=(1,))

    assert titles_on(github) == []
    assert "`alice` edited my reply" in bot.replies(1)[0]


@pytest.mark.usefixtures("guarded_pull")
@pytest.mark.parametrize(
    "edit",
    [('"line":0', '"line":0,"waived":{"1":["lint"]}'), ('"waiting"', '"working"')],
    ids=["waiver", "restart"],
)
def test_an_edited_reply_does_not_add_a_waiver(github, bot, edit):
    github.set_status(1, "lint", "pending")
    bot.say(1, "@stackbot land -i", "carol")
    rewrite_reply(github, 1, *edit)
    github.set_status(1, "lint", "failure")
    github.review(1)

    bot.dispatch(verdicts=(1,))

    assert titles_on(github) == []
    assert "`alice` edited my reply" in bot.replies(1)[0]


@pytest.mark.usefixtures("guarded_pull")
def test_an_edited_reply_does_not_revive_its_command(github, bot):
    bot.say(1, "@stackbot land -f 'lint is down'", "carol")
    cancel = bot.comment(1, "@stackbot cancel", "carol")
    bot.dispatch(comments=(1,))
    github.rest("DELETE", f"issues/comments/{cancel}", "alice")
    rewrite_reply(github, 1, '"cancelled"', '"working"')
    github.review(1)

    bot.dispatch(comments=(1,))

    assert titles_on(github) == []


def test_a_pending_land_is_for_one_trunk(alice, github, bot):
    alice.git("push", "origin", "HEAD:refs/heads/scratch")
    alice.stack("A")
    alice.run("submit", "--base", "scratch")
    waiting = bot.say(1, "@stackbot land")
    github.edit_body(1, "base=scratch", "base=main")
    github.review(1)

    bot.dispatch(verdicts=(1,))

    assert titles_on(github) == []
    assert "`scratch`" in waiting
    assert "is now for `main`" in bot.replies(1)[0]


@pytest.mark.usefixtures("guarded_pull")
def test_only_a_land_that_is_accepted_takes_the_place_of_a_pending_land(github, bot):
    github.set_status(1, "lint", "pending")
    bot.say(1, "@stackbot land")

    assert "Only an admin" in bot.say(1, "@stackbot land -f hurry", "alice")
    assert "as soon as it is ready" in bot.replies(1)[0]
    assert "as soon as it is ready" in bot.say(1, "@stackbot land", "alice")
    assert "taken its place" in bot.replies(1)[0]


def test_an_approval_before_the_pending_land_is_indexed_is_not_missed(alice, github, bot):
    alice.submitted_stack("A")

    def approve_once_it_waits():
        if "as soon as" in "".join(bot.replies(1)) and not github.rest("GET", "pulls/1/reviews"):
            github.review(1)  # Another bot would hear of this, and find no waiting land.

    bot.comment(1, "@stackbot land")
    with meanwhile(github.sandbox, REQUEST.every(), "before", approve_once_it_waits):
        bot.dispatch(comments=(1,))

    assert titles_on(github) == ["A (#1)"]


@pytest.fixture
def queued_pull(alice, github, bot):
    alice.commit("A\n")
    ordinary_pull(alice, "topic", "A")
    github.review(1)
    github.sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    github.sandbox.hold_merge_queue()
    bot.say(1, "@stackbot land")


@pytest.mark.usefixtures("queued_pull")
def test_a_pull_that_the_merge_queue_lets_go_is_not_queued_again(github, bot):
    github.sandbox.eject_from_merge_queue(1)
    github.sandbox.hold_merge_queue(False)
    github.sandbox.finish_background_work()

    bot.dispatch(verdicts=(1,))
    github.sandbox.finish_background_work()

    assert titles_on(github) == []
    assert "#1 was removed from the merge queue" in bot.replies(1)[0]


@pytest.mark.usefixtures("queued_pull")
def test_the_merge_queue_is_watched_without_a_write(github, bot):
    assert github.writes_by(lambda: bot.dispatch(verdicts=(1,))) == []
    github.sandbox.hold_merge_queue(False)
    github.sandbox.finish_background_work()

    bot.dispatch(verdicts=(1,))

    assert "This is on `main`" in bot.replies(1)[0]


@pytest.mark.usefixtures("queued_pull")
@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_a_land_that_is_taken_back_leaves_the_merge_queue(github, bot, how):
    if how == "cancel":
        assert "Cancelled" in bot.say(1, "@stackbot cancel")
    else:
        command = github.rest("GET", "issues/1/comments")[0]
        github.rest("DELETE", f"issues/comments/{command['id']}")
        bot.dispatch(comments=(1,))

    github.sandbox.hold_merge_queue(False)
    github.sandbox.finish_background_work()
    assert titles_on(github) == []


def test_cancel_dequeues_a_pull_that_someone_queued_by_hand(alice, github, bot):
    alice.commit("A\n")
    github.review(ordinary_pull(alice, "topic", "A"))
    github.sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    github.sandbox.hold_merge_queue()
    alice.run("land", 1, "--timeout", 0.1, expect=5)

    assert "out of the merge queue" in bot.say(1, "@stackbot cancel", "alice")

    github.sandbox.hold_merge_queue(False)
    github.sandbox.finish_background_work()
    assert titles_on(github) == []


@pytest.mark.parametrize("how", ["delete", "demote"])
def test_a_pending_land_that_is_withdrawn_on_the_merge_route_points_the_pull_back(
    alice, bob, github, bot, how
):
    set_policy(alice, "[land]\napprovals = 0\n")
    alice.submitted_stack("A")
    bob.push_to_trunk("T\n")
    github.sandbox.protect("main", required_checks=["lint"], strict=True)
    github.set_status(1, "lint", "success")
    comment = bot.comment(1, "@stackbot land")
    bot.dispatch(comments=(1,))
    assert github.pull(1)["base"]["ref"] == "main"
    if how == "delete":
        github.rest("DELETE", f"issues/comments/{comment}")
    else:
        github.sandbox.set_permission("bob", "read")

    bot.dispatch(comments=(1,))

    assert github.pull(1)["base"]["ref"] == "gh/alice/1/base"


def test_a_direct_stack_is_merged_as_each_new_head_is_checked(alice, bob, github, bot):
    approved_direct_stack(alice, "push", "A", "B")
    bob.push_to_trunk("T\n")
    github.sandbox.protect("main", approvals=1, required_checks=["lint"], strict=True)
    bot.say(2, "@stackbot land")

    for _ in range(3):
        for pull in github.pulls("open"):
            github.set_status(pull["number"], "lint", "success")
        bot.dispatch(verdicts=(2,))

    assert titles_on(github) == ["T", "A (#1)", "B (#2)"], bot.replies(2)


def test_an_ordinary_pull_is_brought_up_to_date_and_then_merged(alice, bob, github, bot):
    alice.commit("A\n")
    ordinary_pull(alice, "topic", "A")
    github.review(1)
    bob.push_to_trunk("T\n")
    github.sandbox.protect("main", approvals=1, required_checks=["lint"], strict=True)
    github.set_status(1, "lint", "success")
    bot.say(1, "@stackbot land")
    github.sandbox.finish_background_work()
    bot.dispatch(verdicts=(1,))
    github.set_status(1, "lint", "success")

    bot.dispatch(verdicts=(1,))

    assert titles_on(github) == ["T", "A (#1)"], bot.replies(1)


def test_a_stack_goes_through_the_merge_queue_one_pull_at_a_time(alice, github, bot):
    approved_stack(alice, "A", "B")
    github.sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    github.sandbox.set_squash_message("PR_BODY")
    github.sandbox.hold_merge_queue()
    bot.say(2, "@stackbot land")

    for number in (1, 2):
        assert f"#{number} is in the merge queue" in bot.replies(2)[0]
        github.sandbox.hold_merge_queue(False)
        github.sandbox.finish_background_work()
        github.sandbox.hold_merge_queue()
        bot.dispatch(verdicts=(2,))

    assert "This is on `main`" in bot.replies(2)[0]
    assert titles_on(github) == ["A (#1)", "B (#2)"]


def test_an_outsiders_later_push_to_a_fork_does_not_land(alice, github, bot):
    set_policy(alice, "[land]\napprovals = 0\n")
    alice.git("switch", "--create", "outside")
    alice.commit("A\n")
    github.sandbox.propose_from_fork("mallory", alice.path, "outside", "A")
    bot.comment(1, "@stackbot land")
    alice.commit("Slipped in\n")
    github.sandbox.propose_from_fork("mallory", alice.path, "outside", "A")

    bot.dispatch(comments=(1,))

    assert titles_on(github) == ["Policy"]
    assert "ask again" in bot.replies(1)[0]
    assert "This is on `main`" in bot.say(1, "@stackbot land")
