"""Behaviours that ghstack's users rely on, where no other scenario has them."""

import pytest

from tests.support.landing import approved_stack, land, titles_on


@pytest.mark.parametrize("amended", ["A", "B", "AB"], ids=["bottom", "top", "all"])
def test_an_amend_gives_the_graph_that_ghstack_would(alice, github, amended):
    alice.submitted_stack("A", "B")
    old = github.branches()
    for title in amended:
        alice.amend({f"{title.lower()}.txt": "new\n"}, at="HEAD~" if title == "A" else "HEAD")

    alice.submit()

    new = github.branches()
    moved = {n: github.git("log", "-1", "--format=%P", n).split() for n in new if new[n] != old[n]}
    low, base, head = "gh/alice/1/head", "gh/alice/2/base", "gh/alice/2/head"
    expected = {head: [old[head]]}
    if "A" in amended:
        expected = {low: [old[low]], base: [old[base]], head: [old[head], new[base]]}
    assert {name: parents for name, parents in moved.items() if "orig" not in name} == expected
    assert all("[ghstack-poisoned]" in github.git("log", "-1", "--format=%B", n) for n in expected)


@pytest.mark.long
def test_lists_keep_open_pull_requests_on_both_sides_of_what_is_submitted(alice, github):
    alice.submitted_stack("A", "B", "C", "D")
    alice.amend({"b.txt": "new\n"}, at="HEAD~2")

    alice.submit("--no-stack", "HEAD~2")
    assert github.listed(2) == ["#4", "#3", "__->__ #2", "#1"]

    alice.stack("E")
    alice.submit("--no-stack", "HEAD")
    assert github.listed(5) == ["__->__ #5", "#4", "#3", "#2", "#1"]


def test_lists_drop_a_closed_pull_request_after_a_rearrangement(alice, github):
    alice.submitted_stack("A", "B", "C", "D")
    github.edit(2, state="closed")
    alice.rebase_interactively("pick 3", "pick 0", "pick 2")

    alice.submit()

    assert github.listed(1) == ["#3", "__->__ #1", "#4"]


def test_update_fields_overwrites_the_web_and_keeps_the_amended_message(alice, github):
    alice.submitted_stack("A")
    github.edit(1, title="Web title", body=github.body(1) + "\nDifferential Revision: D5\n")
    alice.amend(replace=("A\n\nAbout A.", "Mine\n\nMy words."))

    alice.submit("-u")

    assert github.pull(1)["title"] == "Mine"
    assert github.body(1).endswith("My words.\n\nDifferential Revision: D5\n")
    assert alice.message().startswith("Mine\n\nMy words.\n")


@pytest.mark.long
def test_landing_again_does_not_touch_the_pull_request_that_reuses_the_number(alice, github):
    approved_stack(alice, "A")
    land(alice, 1)
    alice.rebase_on_trunk()
    assert alice.submitted_stack("B").column("head") == ["gh/alice/1/head"]
    github.review(2)

    assert "has landed on main already" in alice.refused(
        "land", "--force", "--reason=x", 1, expect=0
    )

    assert (titles_on(github), github.files(2)) == (["A (#1)"], ["b.txt"])


def test_land_follows_a_changed_default_branch(alice, github):
    approved_stack(alice, "A")
    alice.git("push", "origin", "origin/main:refs/heads/next")
    github.sandbox.set_default_branch("next")

    land(alice, 1)

    assert (titles_on(github), titles_on(github, "next")) == ([], ["A (#1)"])


@pytest.mark.long
def test_sync_log_and_unlink_work_in_the_direct_layout(alice, github):
    alice.stack("A", "B")
    alice.run("submit", "--direct")
    github.edit_body(2, "About B.", "From the web.")

    alice.run("sync")
    assert alice.message().startswith("B\n\nFrom the web.\n\nghstack-source-id")
    assert [v["files"] for v in alice.run("log", "--json").json["versions"]] == [["b.txt"]]

    alice.run("unlink", "HEAD")
    assert "ghstack" not in alice.message()
    assert alice.run("submit", "--json").column("pr") == [1, 3]
