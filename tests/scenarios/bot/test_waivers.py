"""`@stackbot land -i` waives only what its author could see."""

import pytest

from tests.support.landing import approved_stack, message_on, titles_on


def test_deleting_the_reply_ends_a_land_that_has_waivers(alice, github, bot):
    alice.submitted_stack("A")
    github.set_status(1, "lint", "failure")
    bot.say(1, "@stackbot land -i", "carol")
    github.set_status(1, "cuda", "failure")
    github.review(1)

    github.rest("DELETE", f"issues/comments/{github.rest('GET', 'issues/1/comments')[-1]['id']}")
    bot.dispatch(comments=(1,))

    assert "My reply was deleted" in bot.replies(1)[0]
    assert titles_on(github) == []
    assert github.writes_by(lambda: bot.dispatch(comments=(1,))) == []


@pytest.mark.long
def test_a_check_that_fails_before_the_bot_gets_to_the_command_is_not_waived(alice, github, bot):
    approved_stack(alice, "A")
    github.set_status(1, "lint", "failure")
    bot.comment(1, "@stackbot land -i", "carol")
    github.sandbox.add_check_run(github.pull(1)["head"]["sha"], "cuda", conclusion="failure")

    bot.dispatch(comments=(1,))

    assert "1 check failed: cuda" in bot.replies(1)[0]
    bot.say(1, "@stackbot land -i", "carol")
    assert "failing checks were ignored: lint and cuda" in message_on(github)
