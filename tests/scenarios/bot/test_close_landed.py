"""Closing the PRs that landed by another road."""

import pytest

from tests.support.landing import comments_on

pytestmark = pytest.mark.long


def export(bob, github, bot, message, files):
    old = github.git("rev-parse", "main")
    bob.push_to_trunk(message, files)
    bot.dispatch(branch="main", old_tip=old)
    return bob.head()


@pytest.mark.parametrize(
    "message",
    [
        "Renamed\n\nSummary:\nPull Request resolved: {url}\n\nfbshipit-source-id: abcdef12\n",
        "Renamed\n\nDifferential Revision: D77\n",
        "A\n",
    ],
)
def test_a_pull_whose_content_arrived_is_closed(alice, bob, github, bot, message):
    alice.commit("A\n\nDifferential Revision: D77\n")
    alice.stack("B")
    alice.submit()

    commit = export(
        bob, github, bot, message.format(url=github.pull(1)["html_url"]), {"a.txt": "a\n"}
    )

    assert [pull["state"] for pull in github.pulls()] == ["closed", "open"]
    (comment,) = comments_on(github, 1)
    assert f"merged in {commit}" in comment
    assert github.writes_by(lambda: bot.dispatch(branch="main", is_catch_up=True)) == []


def test_a_commit_that_only_names_a_pull_closes_nothing(alice, bob, github, bot):
    alice.submitted_stack("A")
    message = f"A (#1)\n\nPull Request resolved: {github.pull(1)['html_url']}\n"

    export(bob, github, bot, message, {"a.txt": "something else\n"})

    assert (github.pull(1)["state"], comments_on(github, 1)) == ("open", [])


def test_a_pull_that_someone_reopens_stays_open(alice, bob, github, bot):
    alice.submitted_stack("A")
    export(bob, github, bot, "A (#1)\n", {"a.txt": "a\n"})
    github.edit(1, state="open")

    assert github.writes_by(lambda: bot.dispatch(is_catch_up=True)) == []


def test_a_push_to_a_topic_branch_costs_no_clone(alice, github, bot):
    alice.commit("A\n")
    alice.git("push", "origin", "HEAD:refs/heads/--upload-pack=x")

    assert bot.dispatch(branch="--upload-pack=x") == []
    assert not bot.setup.home.exists()
