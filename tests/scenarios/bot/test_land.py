"""`@stackbot land`: what it is pinned to, and how it waits."""

import pytest

from tests.support.bot import Bot
from tests.support.landing import approved_stack, comments_on, message_on, set_policy, titles_on

pytestmark = pytest.mark.long

_NO_REVIEW = "[land]\napprovals = 0\n"


def bot_refs(github):
    return github.git("for-each-ref", "--format=%(refname:strip=3)", "refs/stacktool/bot").split()


def test_a_ready_stack_lands_in_the_askers_name(alice, github, bot):
    approved_stack(alice, "A", "B")

    reply = bot.say(2, "@stackbot land", "carol")

    assert titles_on(github) == ["A (#1)", "B (#2)"]
    assert f"- #2 in {github.git('rev-parse', 'main')}" in reply
    assert "Stacktool-Landed: v1 by=carol" in message_on(github)
    assert github.git("log", "-1", "--format=%an") == alice.git("log", "-1", "--format=%an")
    assert all(pull["merged_at"] for pull in github.pulls())
    assert (len(bot.replies(2)), bot_refs(github)) == (1, [])


def test_a_throwaway_clone_lands_on_a_trunk_that_has_moved(alice, bob, github, tmp_path_factory):
    set_policy(alice, "", {"shared.txt": "1\n2\n3\n4\n5\n"})
    alice.commit("A\n", {"shared.txt": "one\n2\n3\n4\n5\n"})
    alice.submit()
    github.review(1)
    bob.push_to_trunk("T\n", {"shared.txt": "1\n2\n3\n4\nfive\n"})
    token = github.sandbox.actions_token()

    Bot(github, tmp_path_factory.mktemp("bot"), token, is_lasting=False).say(1, "@stackbot land")

    assert github.git("show", "main:shared.txt") == "one\n2\n3\n4\nfive"


def test_a_pending_land_is_kept_on_github_until_it_is_ready(alice, github, bot, tmp_path_factory):
    alice.submitted_stack("A", "B")
    github.review(2)
    github.set_status(2, "lint", "pending")
    assert "as soon as it is ready" in bot.say(2, "@stackbot land")
    assert (bot_refs(github), bot.clock.slept) == (["wishes/2"], 0)
    assert github.writes_by(lambda: bot.dispatch(verdicts=(1,))) == []

    other = Bot(github, tmp_path_factory.mktemp("other"))
    github.review(1)
    other.dispatch(verdicts=(1,))
    assert "needs 1 approval" not in bot.replies(2)[0]
    assert titles_on(github) == []
    github.set_status(2, "lint", "success")
    other.dispatch(commit=github.pull(2)["head"]["sha"])

    assert titles_on(github) == ["A (#1)", "B (#2)"]
    assert (len(bot.replies(2)), bot_refs(github)) == (1, [])


@pytest.mark.parametrize("is_waiting", [False, True])
def test_a_later_push_to_any_of_the_pulls_cancels_it(alice, github, bot, is_waiting):
    set_policy(alice, _NO_REVIEW)
    alice.submitted_stack("A", "B")
    github.set_status(2, "lint", "pending")
    bot.comment(2, "@stackbot land")
    if is_waiting:
        bot.dispatch(comments=(2,))
    alice.env |= dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2001-01-01T00:00:00Z")
    alice.amend({"a.txt": "slipped in\n"}, at="HEAD~")
    alice.submit()

    bot.dispatch(comments=(2,) * (not is_waiting), verdicts=(1,))

    (reply,) = bot.replies(2)
    assert "`alice` pushed to #1 after this command. So it is cancelled." in reply
    assert (titles_on(github), bot_refs(github)) == (["Policy"], [])


def test_a_push_in_the_same_second_makes_it_ask_again(alice, github, bot):
    set_policy(alice, _NO_REVIEW)
    github.sandbox.freeze_clock()
    alice.stack("A")
    alice.submit()
    github.rest("POST", "issues/1/comments", body="@stackbot land")

    bot.dispatch(comments=(1,))

    assert "I cannot tell" in bot.replies(1)[0]
    assert titles_on(github) == ["Policy"]
    assert "This is on `main`" in bot.say(1, "@stackbot land")


def test_without_a_record_of_pushes_the_second_asking_is_proved_by_the_reply(alice, github, bot):
    set_policy(alice, _NO_REVIEW)
    alice.submitted_stack("A", "B")
    github.sandbox.offer_activity(False)

    assert f"- #1 at {github.pull(1)['head']['sha']}" in bot.say(2, "@stackbot land")
    bot.comment(2, "@stackbot land")
    alice.amend({"b.txt": "slipped in\n"})
    alice.submit()
    bot.dispatch(comments=(2,))
    assert titles_on(github) == ["Policy"]

    bot.say(2, "@stackbot land")
    assert titles_on(github) == ["Policy", "A (#1)", "B (#2)"]


def test_its_own_rebase_does_not_cancel_it(alice, bob, github, bot):
    approved_stack(alice, "A", "B")
    bob.push_to_trunk("T\n")

    bot.say(2, "@stackbot rebase\n@stackbot land")

    assert titles_on(github) == ["T", "A (#1)", "B (#2)"]


def test_new_code_pushed_under_its_own_name_cancels_it(alice, clone_as, github, bot):
    set_policy(alice, _NO_REVIEW)
    alice.submitted_stack("A")
    bot.comment(1, "@stackbot land")
    formatter = clone_as("stackbot")
    formatter.run("checkout", 1)
    formatter.amend({"a.txt": "formatted\n"})
    formatter.submit()

    bot.dispatch(comments=(1,))

    assert "cancelled" in bot.replies(1)[0]
    assert titles_on(github) == ["Policy"]


def test_retargeting_after_the_comment_cancels_it(alice, github, bot):
    set_policy(alice, _NO_REVIEW)
    alice.git("push", "origin", "HEAD:refs/heads/scratch")
    alice.commit("A\n")
    alice.git("push", "origin", "HEAD:refs/heads/topic")
    github.rest("POST", "pulls", "alice", head="topic", base="scratch", title="A")
    bot.comment(1, "@stackbot land")
    github.edit(1, base="main")

    bot.dispatch(comments=(1,))

    assert "base of #1 was changed" in bot.replies(1)[0]
    assert titles_on(github) == ["Policy"]


def test_cancel_counts_even_if_it_is_read_along_with_the_land(alice, github, bot):
    approved_stack(alice, "A")
    bot.comment(1, "@stackbot land")

    assert "Cancelled." in bot.say(1, "@stackbot cancel", "alice")
    assert "Cancelled by `alice`" in bot.replies(1)[0]
    assert titles_on(github) == []

    bot.comment(1, "@stackbot land")
    assert "Only the PR's author" in bot.say(1, "@stackbot cancel", "mallory")
    assert titles_on(github) == ["A (#1)"]


@pytest.mark.parametrize("how", ["cancel", "edit", "delete", "demote", "fail", "close"])
def test_a_pending_land_ends_with_a_note(alice, github, bot, how):
    alice.submitted_stack("A")
    comment = bot.comment(1, "@stackbot land", "alice")
    bot.dispatch(comments=(1,))
    path = f"issues/comments/{comment}"
    end, note = {
        "cancel": (lambda: bot.comment(1, "@stackbot cancel"), "Cancelled by `bob`"),
        "edit": (lambda: github.rest("PATCH", path, body="@stackbot land -f x"), "edited"),
        "delete": (lambda: github.rest("DELETE", path, "alice"), "deleted"),
        "demote": (lambda: github.sandbox.set_permission("alice", "read"), "write access"),
        "fail": (lambda: github.set_status(1, "lint", "failure"), "1 check failed: lint"),
        "close": (lambda: github.edit(1, state="closed"), "closed"),
    }[how]
    github.review(1)
    end()

    bot.dispatch(verdicts=(1,))

    assert note in bot.replies(1)[0]
    assert (titles_on(github), bot_refs(github)) == ([], [])


def test_cancel_below_points_at_the_pull_with_the_pending_land(alice, bot):
    alice.submitted_stack("A", "B")
    bot.say(2, "@stackbot land")

    assert "A land on #2 includes this PR" in bot.say(1, "@stackbot cancel")


def test_ignoring_failures_covers_only_those_that_were_red_then(alice, github, bot):
    alice.submitted_stack("A")
    github.set_status(1, "old --> one", "failure")
    github.set_status(1, "later", "pending")
    bot.say(1, "@stackbot land -i")
    github.review(1)
    github.set_status(1, "later", "failure")
    bot.dispatch(verdicts=(1,))
    assert "1 check failed: later" in bot.replies(1)[0]

    github.set_status(1, "later", "pending")
    bot.say(1, "@stackbot land -i")
    github.set_status(1, "later", "success")
    bot.dispatch(verdicts=(1,))

    assert "Stacktool-Waived: failing checks were ignored: old --> one" in message_on(github)


def test_force_skips_checks_but_waits_for_review(alice, github, bot):
    alice.submitted_stack("A")
    github.set_status(1, "lint", "failure")
    assert "needs 1 approval" in bot.say(1, "@stackbot land -f \u201clint is down\u201d")
    github.review(1)

    bot.dispatch(verdicts=(1,))

    assert "checks were skipped (lint): lint is down" in message_on(github)


def test_the_merge_route_goes_on_as_each_new_head_is_checked(alice, bob, github, bot):
    approved_stack(alice, "A", "B")
    bob.push_to_trunk("T\n")
    github.sandbox.protect("main", approvals=1, required_checks=["lint"], strict=True)
    github.set_status(1, "lint", "success")
    github.set_status(2, "lint", "success")

    assert "I will finish it" in bot.say(2, "@stackbot land")
    for number in (1, 2):
        assert titles_on(github) == ["T", "A (#1)"][:number]
        github.set_status(number, "lint", "success")
        bot.dispatch(commit=github.pull(number)["head"]["sha"])

    assert titles_on(github) == ["T", "A (#1)", "B (#2)"]
    assert (len(bot.replies(2)), bot_refs(github)) == (1, [])


def test_cancelling_on_the_merge_route_points_the_pull_back(alice, bob, github, bot):
    approved_stack(alice, "A")
    bob.push_to_trunk("T\n")
    github.sandbox.protect("main", approvals=1, required_checks=["lint"], strict=True)
    github.set_status(1, "lint", "success")
    bot.say(1, "@stackbot land")
    assert github.pull(1)["base"]["ref"] == "main"

    bot.say(1, "@stackbot cancel")

    assert github.pull(1)["base"]["ref"] == "gh/alice/1/base"


@pytest.mark.parametrize("waiver", ["-i", "-f 'lint is down'"])
def test_only_an_admin_gets_the_bots_way_past_a_required_check(alice, github, bot, waiver):
    approved_stack(alice, "A")
    github.sandbox.set_permission("stackbot", "admin")
    github.sandbox.protect("main", required_checks=["lint"])
    github.set_status(1, "lint", "failure")

    assert "Only an admin" in bot.say(1, f"@stackbot land {waiver}")
    assert titles_on(github) == []
    bot.say(1, f"@stackbot land {waiver}", "carol")
    assert titles_on(github) == ["A (#1)"]


def hand_over_to(person, comment):
    settings = f'{_NO_REVIEW}via = "external"\n[land.external]\ncomment = "{comment}"\n'
    set_policy(person, settings)
    person.submitted_stack("A")


@pytest.mark.parametrize("comment", ["@stackbot land", "Ready.\\n\\n@StackBot merge"])
def test_a_handover_to_this_bot_is_landed_and_reverted_by_it(alice, github, bot, comment):
    hand_over_to(alice, comment)
    github.sandbox.advance_clock(2)
    assert "to appear on main" in alice.run("land", expect=5).err

    bot.dispatch(comments=(1,))
    assert titles_on(github) == ["Policy", "A (#1)"]

    assert "Reverted on `main`" in bot.say(1, "@stackbot revert -m Hangs")


@pytest.mark.parametrize("comment", ["@importer land", "@stackbot label import"])
def test_any_other_handover_is_passed_on(alice, github, bot, comment):
    hand_over_to(alice, comment)

    assert "I will finish it" in bot.say(1, "@stackbot land")

    assert titles_on(github) == ["Policy"]
    assert any(body.startswith(comment) for body in comments_on(github, 1))
