"""Situations that have broken other stacking tools, across commands."""

import pytest

from tests.support.landing import land, titles_on

FAKE_GPG = """cat > /dev/null
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'"""


def test_a_stack_is_found_whatever_became_of_its_lists(alice, bob, github):
    alice.submitted_stack("A", "B")
    github.edit_body(2, "* __->__ #2", "Some prose.\n\n* __->__ #2")
    github.edit(1, body="Nothing but this.")

    assert bob.run("status", "2", "--json").column("pr") == [1, 2]
    assert bob.run("checkout", "2", "--json").column("pr") == [1, 2]
    bob.submit()

    assert [github.listed(1), github.listed(2)] == [["#2", "__->__ #1"], ["__->__ #2", "#1"]]


@pytest.mark.long
def test_a_login_with_capitals_owns_its_stack_in_every_command(clone_as, github, sandbox):
    sandbox.add_user("McCoy")
    mccoy = clone_as("McCoy")
    mccoy.submitted_stack("A", "B")
    github.review(1)

    assert "#2" in mccoy.run("list").out
    land(mccoy)
    mccoy.run("close", "2")
    mccoy.run("prune", "--yes")

    assert (titles_on(github), github.branches()) == (["A (#1)"], {})


@pytest.mark.long
def test_old_links_work_in_every_command_after_a_rename(alice, bob, github, sandbox):
    urls = alice.submitted_stack("A", "B").column("url")
    sandbox.rename("new-org/kernels.cu")

    assert bob.run("status", urls[1], "--json").column("pr") == [1, 2]
    assert bob.run("checkout", urls[1], "--json").column("pr") == [1, 2]
    bob.run("review", urls[0], "--approve")
    land(bob, urls[0])
    alice.run("rebase")

    assert alice.submit().column("pr") == [2]
    assert len(github.pulls()) == 2


@pytest.mark.long
def test_commits_made_from_others_work_are_signed_too(alice, bob, github):
    alice.submitted_stack("A", "B")
    bob.stack("Mine")
    bob.git("config", "gpg.program", bob.install_program("fake-gpg", FAKE_GPG))
    bob.git("config", "commit.gpgSign", "true")
    github.edit_body(2, "About B.", "From the web.")
    alice.check_out("gh/alice/2/head")
    alice.commit("Fix\n")
    alice.git("push", "origin", "HEAD:gh/alice/2/head")

    for words in (["cherry-pick", "2"], ["pull"], ["sync"], ["unlink"]):
        before = bob.head()
        bob.run(*words)
        assert bob.head() != before
        assert "\ngpgsig " in bob.git("cat-file", "commit", "HEAD"), words


@pytest.mark.long
def test_a_deliberately_empty_commit_can_be_reworded_and_stays(alice, bob):
    alice.commit("Marker\n", {})
    alice.stack("A")
    alice.submit()
    bob.push_to_trunk("Newer")

    alice.run("amend", "HEAD~", "-m", "Release marker")
    alice.run("rebase")

    result = alice.submit()
    assert (result.column("title"), result.column("pr")) == (["Release marker", "A"], [None, 1])


@pytest.mark.long
def test_a_bots_push_is_named_even_after_a_fetch_and_pull_folds_it_in(alice, bob, github):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/head")
    bob.commit("Format\n")
    bob.git("push", "origin", "HEAD:gh/alice/1/head")
    alice.git("fetch")
    alice.amend({"a.txt": "new\n"})

    said = alice.refused("submit")
    assert "Format" in said
    assert "`stacktool pull`" in said

    alice.run("pull")
    alice.submit()
    assert github.files(1) == ["a.txt", "format.txt"]


@pytest.mark.long
def test_in_the_direct_layout_a_copied_message_on_top_moves_only_its_own_branches(alice, github):
    alice.stack("A", "B")
    alice.run("submit", "--direct")
    before = github.branches()
    alice.commit(alice.message(), {"c.txt": "c\n"})

    assert alice.run("submit", "--json").column("pr") == [1, 2, 3]

    assert github.branches().items() > before.items()
    assert [github.files(number) for number in (2, 3)] == [["b.txt"], ["c.txt"]]
    assert len(github.pulls("open")) == 3


@pytest.mark.long
def test_a_direct_child_survives_the_merge_button_below_it(alice, bob, github):
    alice.stack("A", "B", "C")
    alice.run("submit", "--direct")
    github.rest("PUT", "pulls/1/merge", merge_method="squash")
    bob.git("push", "origin", ":gh/alice/1/head")

    alice.run("rebase")
    assert "`stacktool land --repair 2`" in alice.refused("submit")
    alice.run("land", "--repair", "2")
    alice.run("submit")

    assert [(pull["number"], pull["base"]["ref"]) for pull in github.pulls("open")] == [
        (2, "main"),
        (3, "gh/alice/2/head"),
    ]
    assert [github.files(number) for number in (2, 3)] == [["b.txt"], ["c.txt"]]
