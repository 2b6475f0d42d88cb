"""A rewording that drops the trailers keeps the PR. A new or unlinked commit does not take one."""

import pytest


def reword(person, message, *options):
    person.git("commit", "--amend", "--quiet", "--message", message, *options)


def reword_in_rebase(person, place, count, message, onto="origin/main"):
    env = {
        "GIT_SEQUENCE_EDITOR": f"sed -i.old '{place + 1}s/^pick/reword/'",
        "GIT_EDITOR": f"echo '{message}' >",
    }
    person.git("rebase", "-i", onto, env=env)
    assert person.message(f"HEAD~{count - 1 - place}") == f"{message}\n"


def forget_reflog(person):
    person.git("reflog", "expire", "--expire=all", "--all")


def pulls_in_status(person, *options):
    return person.run("status", "--json", *options).column("pr")


def test_an_amend_with_a_new_message_updates_the_same_pull_request(alice, github):
    alice.submitted_stack("A")
    github.review(1, "REQUEST_CHANGES")
    alice.write({"a.txt": "fixed\n"})
    reword(alice, "Better", "--all")

    assert pulls_in_status(alice) == pulls_in_status(alice, "--local") == [1]
    assert alice.run("submit", "--dry-run", "--json").column("action") == ["updated"]
    result = alice.submit()

    assert (result.column("pr"), result.column("action")) == ([1], ["updated"])
    assert "had lost its trailers" in result.err
    assert [pull["title"] for pull in github.pulls()] == ["Better"]
    assert alice.trailers()["Pull-Request"].endswith("/pull/1")
    assert github.writes_by(alice.submit) == []


@pytest.mark.parametrize("has_reflog", [True, False])
def test_a_reword_in_the_middle_of_a_stack_survives_a_later_rebase(alice, bob, has_reflog):
    alice.submitted_stack("A", "B", "C")
    reword_in_rebase(alice, 1, 3, "Second")
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    if not has_reflog:
        forget_reflog(alice)

    assert pulls_in_status(alice) == pulls_in_status(alice, "--local") == [1, 2, 3]
    assert alice.submit().column("pr") == [1, 2, 3]


def test_rewords_during_a_rebase_are_followed_through_further_amends_and_a_reorder(alice, bob):
    alice.submitted_stack("A", "B")
    bob.push_to_trunk("Newer")
    alice.git("fetch")
    reword_in_rebase(alice, 0, 2, "First")
    reword(alice, "Second")
    alice.commit("Last\n", {"b.txt": "more\n"}, "--amend", "--reset-author")
    alice.rebase_interactively("pick 1", "pick 0")
    (alice.path / ".git/stacktool/journal.json").unlink()

    result = alice.submit()

    assert (result.column("title"), result.column("pr")) == (["Last", "First"], [2, 1])


def test_the_commit_still_knows_its_trunk(alice, bob):
    bob.git("push", "origin", "origin/main:refs/heads/release")
    bob.push_to_trunk("Branched", branch="release")
    alice.check_out("release")
    alice.stack("A")
    alice.submit("--base", "release")
    reword(alice, "Better")

    result = alice.run("submit", "--json")

    assert (result.json["trunk"], result.column("pr")) == ("release", [1])


def test_a_colleagues_newer_version_is_still_not_overwritten(alice, bob, github):
    alice.submitted_stack("A")
    bob.run("checkout", "1")
    bob.amend({"bob.txt": "bob's\n"})
    bob.submit()
    reword(alice, "Better")

    assert "#1 has a newer submit" in alice.refused("submit")
    alice.run("pull")
    assert alice.submit().column("title") == ["Better"]
    assert github.files(1) == ["a.txt", "bob.txt"]


@pytest.mark.parametrize(
    "command", [["sync"], ["amend", "HEAD", "-m", "Third"], ["link", "D5"], ["rebase"]]
)
def test_other_commands_keep_the_match(alice, bob, command):
    alice.submitted_stack("A")
    reword(alice, "Better")
    bob.push_to_trunk("Newer")
    alice.run(*command)
    (alice.path / ".git/stacktool/journal.json").unlink()

    assert alice.submit().column("pr") == [1]


@pytest.mark.parametrize("has_reflog", [True, False])
@pytest.mark.parametrize("order", ["unlink reword", "reword unlink", "reword submit unlink"])
def test_an_unlinked_commit_gets_a_new_pull_request_and_keeps_that(alice, order, has_reflog):
    alice.submitted_stack("A", "B")
    for action in order.split():
        if action == "reword":
            reword_in_rebase(alice, 0, 2, "Better")
        else:
            alice.run(action, *["HEAD~"] * (action == "unlink"))
        if not has_reflog:
            forget_reflog(alice)

    assert pulls_in_status(alice) == [None, 2]
    assert alice.submit().column("pr") == [3, 2]
    reword_in_rebase(alice, 0, 2, "Better")
    assert alice.submit().column("pr") == [3, 2]


def test_a_new_commit_in_the_place_of_a_dropped_one_gets_a_new_pull_request(alice):
    alice.submitted_stack("A")
    alice.git("reset", "--hard", "HEAD~")
    alice.commit("Another way", {"a.txt": "other\n"})

    result = alice.submit()

    assert (result.column("pr"), [pull["pr"] for pull in result.json["dropped"]]) == ([2], [1])


def test_a_reworded_copy_leaves_the_pull_request_with_the_original(alice):
    alice.submitted_stack("A")
    alice.commit(alice.message(), {"b.txt": "b\n"})
    reword(alice, "B")

    assert alice.submit().column("pr") == [1, 2]


def commit_again(alice):
    alice.git("reset", "--soft", "HEAD~")
    alice.git("commit", "--message", "Again")


def replace_everything(alice):
    alice.git("rm", "a.txt")
    alice.commit("Other", None, "--amend")


def strip_with_another_tool(alice):
    author = {"GIT_AUTHOR_DATE": alice.git("log", "-1", "--format=%ad")}
    stripped = alice.git("commit-tree", "HEAD^{tree}", "-p", "HEAD~", "-m", "A", env=author)
    alice.git("reset", "--soft", stripped)


def reword_on_a_new_branch(alice):
    alice.git("switch", "--create", "other")
    reword(alice, "Variant")


def reword_a_cherry_pick(alice):
    alice.git("switch", "--detach", "origin/main")
    alice.git("cherry-pick", "topic", env={"GIT_COMMITTER_NAME": "Another"})
    reword(alice, "Backport")


@pytest.mark.parametrize("is_same", [True, False])
@pytest.mark.parametrize(
    "edit",
    [
        commit_again,
        strip_with_another_tool,
        replace_everything,
        reword_on_a_new_branch,
        reword_a_cherry_pick,
    ],
)
def test_in_doubt_submit_refuses_and_both_ways_on_work(alice, edit, is_same):
    alice.submitted_stack("A")
    edit(alice)
    same, new = "submit 1", f"unlink {alice.head()[:10]}"

    status, said = alice.run("status", "--json"), alice.refused("submit")

    assert status.column("pr") == [None]
    assert all(f"`stacktool {way}`" in text for way in (same, new) for text in (said, status.err))
    alice.run(*(same if is_same else new).split())
    assert alice.submit().column("pr") == [1 if is_same else 2]


def test_there_is_no_doubt_about_a_pull_request_that_is_closed(alice, github):
    alice.submitted_stack("A")
    github.edit(1, state="closed")
    commit_again(alice)

    assert alice.submit().column("pr") == [2]
