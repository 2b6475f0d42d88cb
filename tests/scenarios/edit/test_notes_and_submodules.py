"""What a rewrite must not lose beside commits and files: git notes, and work in submodules."""

import pytest


def notes(person):
    return person.git("log", "--format=%N", "origin/main..").split()


@pytest.mark.long
def test_notes_follow_every_rewrite_and_its_undo(alice, bob, github):
    alice.git("config", "notes.rewriteRef", "refs/notes/commits")
    alice.stack("A", "B")
    alice.git("notes", "add", "-m", "lower", "HEAD~")
    alice.git("notes", "add", "-m", "upper")
    alice.submit()
    bob.push_to_trunk("Fix\n", branch="gh/alice/1/head")
    bob.push_to_trunk("News\n")
    github.edit(2, title="From the web")
    alice.write({"a.txt": "better\n"})
    alice.git("add", "a.txt")

    for words in ("absorb", "amend 1 -m New", "pull", "sync", "link D5 1", "rebase", "unlink"):
        top = alice.head()
        alice.run(*words.split())
        assert (alice.head() != top, notes(alice)) == (True, ["upper", "lower"]), words
    alice.git("notes", "append", "-m", "later")
    alice.run("undo")

    assert notes(alice) == ["upper", "later", "lower"]


@pytest.mark.parametrize("program", ["stacktool", "git"])
def test_notes_follow_through_a_conflict(alice, bob, program):
    alice.git("config", "notes.rewriteRef", "refs/notes/commits")
    for title in "ABC":
        alice.stack(title)
        alice.git("notes", "add", "-m", title)
    bob.push_to_trunk("Theirs\n", {"b.txt": "theirs\n"})
    alice.run("rebase", expect=4)
    alice.write({"b.txt": "both\n"})
    alice.git("add", "b.txt")
    alice.git("config", "core.editor", "true")

    (alice.git if program == "git" else alice.run)("rebase", "--continue")

    assert notes(alice) == ["C", "B", "A"]


def test_notes_stay_behind_where_git_would_leave_them(alice):
    alice.git("config", "notes.rewriteRef", "refs/notes/commits")
    alice.git("config", "notes.rewrite.amend", "false")
    alice.stack("A")
    alice.git("notes", "add", "-m", "note")

    alice.run("amend", "HEAD", "-m", "New")

    assert notes(alice) == []


def add_submodule(person):
    person.git("submodule", "add", person.github.sandbox.clone_url, "lib")
    person.commit("Vendor\n", {})
    person.git("push", "origin", "HEAD:main")


WORK = {
    "edited": {"lib/README.md": "precious\n"},
    "untracked": {"lib/new": "precious\n"},
    "ignored": {"lib/built": "precious\n", ".git/modules/lib/info/exclude": "built\n"},
}


@pytest.mark.parametrize("work", WORK)
def test_work_in_a_submodule_that_becomes_a_link_stops_a_rebase(alice, bob, work):
    add_submodule(alice)
    alice.stack("A")
    bob.check_out("main")
    bob.git("rm", "lib")
    (bob.path / "lib").symlink_to("elsewhere")
    bob.git("add", "lib")
    bob.commit("Link\n", {})
    bob.git("push", "origin", "HEAD:main")
    alice.write(WORK[work])

    assert "uncommitted work in lib" in alice.refused("rebase")
    assert (alice.path / next(iter(WORK[work]))).read_text() == "precious\n"

    alice.git("-C", "lib", "stash", "--all")
    alice.run("rebase")
    assert (alice.path / "lib").is_symlink()


def test_work_in_a_submodule_stops_a_revert_that_brings_a_file_back(alice):
    alice.commit("Start\n", {"lib": "a file\n"})
    alice.git("rm", "lib")
    add_submodule(alice)
    alice.write(WORK["edited"])

    for flags in ([], ["--edit"]):
        assert "the submodule lib" in alice.refused("revert", "HEAD", "-m", "Broke", *flags)


def test_an_ignored_file_where_the_trunk_adds_a_submodule_stops_a_rebase(alice, bob):
    alice.stack("A")
    add_submodule(bob)
    alice.write({"lib": "precious\n", ".git/info/exclude": "lib\n"})

    assert "uncommitted work in lib" in alice.refused("rebase")
    assert (alice.path / "lib").read_text() == "precious\n"
