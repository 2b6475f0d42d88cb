"""`amend` changes one commit of the stack, and nothing else."""

import pytest


def stage(person, files):
    person.write(files)
    person.git("add", *files)


def with_editor(person, script):
    person.env = {**person.env, "GIT_EDITOR": str(person.install_program("editor", script))}


def test_staged_changes_go_into_a_colleagues_commit_without_touching_a_file(alice, bob, github):
    alice.submitted_stack("A", "B", "C")
    bob.check_out("gh/alice/3/orig")
    stage(bob, {"b.txt": "better\n", "new.txt": "new\n"})
    bob.write({"b.txt": "unstaged\n", "notes": "untracked\n"})

    def state():
        times = {path: path.stat().st_mtime_ns for path in bob.path.glob("*.txt")}
        return times, bob.git("log", "--format=%an %ae %ad %B"), bob.git("diff")

    before, top = state(), bob.head()
    planned = bob.run("amend", "#2", "--dry-run", "--json")
    assert bob.head() == top
    results = []
    assert github.traffic(lambda: results.append(bob.run("amend", "2", "--json"))) == []

    assert results[0].column("action") == ["unchanged", "amended", "restacked"]
    assert planned.column("action") == results[0].column("action")
    assert state() == before
    assert bob.git("status", "--short").split() == ["M", "b.txt", "??", "notes"]
    assert bob.submit().column("action") == ["unchanged", "updated", "updated"]
    assert github.files(2) == ["b.txt", "new.txt"]


@pytest.mark.long
def test_a_new_message_keeps_the_pull_the_revision_and_the_credit(alice, github):
    alice.commit("A\n\nOld.\n\nDifferential Revision: D7\n\nCo-authored-by: Bo <bo@example.com>\n")
    alice.submit()
    trailers = alice.trailers()
    stage(alice, {"a.txt": "for later\n"})

    alice.run("amend", "D7", "--only", "-m", "New title  ", "-m", "# Heading")

    assert alice.message().startswith("New title\n\n# Heading\n\nDifferential Revision: D7\n")
    assert alice.trailers() == trailers
    assert alice.git("status", "--short") == "M  a.txt"
    top = alice.head()
    alice.run("amend", "1", "--only", "-m", alice.message())
    assert alice.head() == top
    assert alice.submit().column("pr") == [1]
    assert github.pull(1)["title"] == "New title"
    assert "empty" in alice.refused("amend", "1", "-m", " ", expect=2)
    assert "poisoned" in alice.refused("amend", "1", "-m", "[ghstack-poisoned]")
    assert "not in the current stack" in alice.refused("amend", "main", expect=2)


@pytest.mark.long
def test_the_editor_obeys_the_cleanup_mode_and_loses_no_line(alice):
    original = b"Empty \n\n# Heading\n\n\ncaf\xe9\n"
    alice.git(
        "-c",
        "i18n.commitEncoding=latin1",
        "commit",
        "--allow-empty",
        "--cleanup=verbatim",
        "-F-",
        stdin=original,
    )
    assert "-m TEXT or --edit" in alice.refused("amend", "HEAD", expect=2)
    assert "editor (false)" in alice.refused("amend", "HEAD", "--edit")
    top, tidy = alice.head(), b"Empty\n\n# Heading\n\ncaf\xe9\n"
    for mode, mark, expected in [
        ("default", "#", b"; b\n" + tidy),
        ("strip", ";", b"# a\n" + tidy),
        ("strip", "auto", b"# a\n" + tidy),
        ("scissors", "#", b"# a\n; b\n" + tidy),
        ("verbatim", "#", b"# a\n; b\n" + original),
    ]:
        alice.git("config", "commit.cleanup", mode)
        alice.git("config", "core.commentChar", mark)
        if mode in ("default", "scissors"):
            with_editor(alice, "true")
            alice.run("amend", "HEAD", "--edit")
            assert alice.head() == top
        with_editor(alice, 'printf "# a\\n; b\\n" | cat - "$1" > "$1~" && mv "$1~" "$1"')
        alice.run("amend", "HEAD", "--edit")
        assert alice.raw_message() == expected
        alice.git("reset", top)


def test_the_hooks_of_a_commit_run(alice):
    alice.stack("A", "B")
    stage(alice, {"a.txt": "untidy\n"})
    alice.install_hook("pre-commit", "echo tidy > a.txt; git add a.txt")
    alice.install_hook("commit-msg", 'printf "\\nChange-Id: I1\\n" >> "$1"')
    for name in ("prepare-commit-msg", "post-commit"):
        alice.install_hook(name, f'echo {name} "$2"')
    alice.install_hook("post-rewrite", "cat; exit 1")
    top = alice.head()

    said = alice.run("amend", "HEAD~").err

    assert said.startswith("prepare-commit-msg commit\npost-commit \n")
    assert said.endswith(f"{top} {alice.head()}\n")
    assert (alice.git("show", "HEAD~:a.txt"), alice.trailers("HEAD~")) == (
        "tidy",
        {"Change-Id": "I1"},
    )
    alice.install_hook("pre-commit", "exit 1")
    assert "--no-verify" in alice.refused("amend", "HEAD", "-m", "New")
    alice.run("amend", "HEAD", "-m", "New", "--no-verify")
    assert alice.message() == "New\n"


def test_changes_that_depend_on_a_later_commit_stay_staged(alice):
    alice.commit("A\n", {"f": "one\n"})
    alice.commit("B\n", {"f": "two\n"})
    for content in ("three\n", "one\n"):
        stage(alice, {"f": content})
        said = alice.refused("amend", "HEAD~", expect=4)
        assert f"they depend on {alice.head()[:10]}" in said
        assert alice.git("status", "--short") == "M  f"


def test_a_reworded_revert_still_declares_what_it_reverts(alice):
    alice.stack("A")
    alice.git("push", "origin", "HEAD:main")
    alice.run("revert", "HEAD", "-m", "Broke")
    declared = alice.trailers()["Stacktool-Revert"]

    alice.run("amend", "HEAD", "-m", "Better words")

    assert alice.message() == f"Better words\n\nStacktool-Revert: {declared}\n"


def test_local_commands_work_where_the_remote_is_not_github(alice, tmp_path):
    alice.stack("A", "B")
    alice.git("remote", "set-url", "origin", tmp_path / "elsewhere.git")
    alice.write({"a.txt": "better\n"})
    alice.git("add", "a.txt")

    assert alice.run("status", "--local", "--json").column("local") == ["new", "new"]
    assert alice.run("absorb", "--json").column("action") == ["amended", "restacked"]
    alice.run("amend", "HEAD~", "-m", "New")
    assert alice.git("show", "--format=%s", "--no-patch", "HEAD~", "HEAD~:a.txt") == "New\nbetter"
    assert alice.run("undo", "--json").column("title") == ["A", "B"]
