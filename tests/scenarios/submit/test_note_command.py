"""`stacktool.noteCommand` turns the interdiff into the note on a new version."""

SUMMARY = """echo x >> .git/runs; echo "$STACKTOOL_TITLE:" $(grep '^[-+][^-+]')"""


def note_on(github, number):
    return github.git("log", "-1", "--format=%s", f"gh/alice/{number}/head")


def test_it_reads_the_patch_and_then_only_what_the_author_changed(alice, bob, github):
    alice.git("config", "stacktool.noteCommand", SUMMARY)
    alice.stack("A", "B")
    alice.run("submit", "--dry-run")
    alice.submit()
    assert [note_on(github, number) for number in (1, 2)] == ["A: +a", "B: +b"]

    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    alice.amend({"b.txt": "better\n"})
    alice.submit()
    assert [note_on(github, number) for number in (1, 2)] == ["Update", "B: -b +better"]

    alice.amend({"b.txt": "best\n"})
    alice.submit("-m", "By hand")
    assert note_on(github, 2) == "By hand"
    assert (alice.path / ".git/runs").read_text() == "x\n" * 3


def test_a_command_that_fails_does_not_stop_the_submit(alice, github):
    alice.git("config", "stacktool.noteCommand", "echo Half; echo 'No credit' >&2; exit 7")
    alice.stack("A")

    assert "failed with status 7. No credit" in alice.run("submit", "--direct").err
    assert note_on(github, 1) == "First version"
