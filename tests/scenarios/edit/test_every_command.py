"""What holds for every command that edits the stack."""

import os
import shutil
import signal

import pytest

COMMANDS = [["rebase"], ["amend", "HEAD", "-m", "New"], ["absorb"], ["pull"], ["undo"]]

FAKE_GPG = """cat > /dev/null
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'"""


def test_none_moves_a_branch_that_another_worktree_has_or_cuts_into_a_merge(alice, tmp_path):
    alice.stack("A")
    alice.git("push", "origin", "HEAD:main")
    alice.git("worktree", "add", "--force", tmp_path / "twin", "topic")
    for command in [*COMMANDS, ["cherry-pick", 1], ["revert", "HEAD", "-m", "Broke"]]:
        assert f"also checked out in {tmp_path / 'twin'}" in alice.refused(*command)

    twin = alice.at(tmp_path / "twin")
    twin.git("switch", "--detach", "main")
    twin.stack("B")
    alice.git("merge", "--no-commit", twin.head())
    for command in COMMANDS:
        assert "`git merge` is in progress" in alice.refused(*command)


@pytest.mark.long
def test_they_sign_and_work_in_a_linked_worktree_and_a_submodule(alice, bob, sandbox, tmp_path):
    alice.git("worktree", "add", "-b", "linked", tmp_path / "linked")
    alice.git("submodule", "add", sandbox.clone_url, "inner")
    alice.git("-C", "inner", "worktree", "add", "--detach", tmp_path / "inner's")
    gpg = alice.install_program("fake-gpg", FAKE_GPG)
    bob.push_to_trunk("News\n")
    linked, inner = alice.at(tmp_path / "linked"), alice.at(alice.path / "inner")
    for place, commands in (linked, [["amend", "HEAD~"], ["absorb"]]), (inner, [["rebase"]]):
        place.stack("A", "B")
        place.git("config", "gpg.program", gpg)
        place.git("config", "commit.gpgSign", "true")
        for command in commands:
            place.write({"a.txt": f"{command}\n"})
            place.git("add", "a.txt")
            top = place.head()
            place.run(*command)
            assert place.head() != top
            assert all("gpgsig " in place.git("cat-file", "commit", c) for c in ("@", "@~"))
        place.run("undo")
        assert place.head() == top


def test_work_in_the_way_stops_a_rebase(alice, bob):
    alice.stack("A")
    bob.push_to_trunk("News\n", {"README.md": "theirs\n", "built": "theirs\n"})
    alice.write({"README.md": "mine\n", "built": "mine\n", ".git/info/exclude": "built\n"})

    said = alice.refused("rebase")

    assert "uncommitted work in README.md and built" in said
    assert "`git stash`. Move away what git does not track" in said

    assert {(alice.path / name).read_text() for name in ("README.md", "built")} == {"mine\n"}
    assert "nothing to undo" in alice.run("undo").err


@pytest.mark.parametrize(
    "last_words",
    [
        '*"read-tree -m -u --no-recurse-submodules "[0-9a-f]*) echo news > news.txt',
        '*"stacktool rebase"*) :',
        '*"stacktool rebase"*) "$real" "$@"',
    ],
    ids=["amid the files", "before the branch", "after the branch"],
)
@pytest.mark.long
def test_a_killed_rebase_is_finished_by_the_next_command(alice, bob, last_words):
    alice.stack("A")
    bob.push_to_trunk("News\n", {"news.txt": "news\n", "other.txt": "other\n"})
    alice.write({"a.txt": "staged\n"})
    alice.git("add", "a.txt")
    alice.write({"a.txt": "unstaged\n"})
    top, script = alice.head(), f'case "$*" in {last_words}; kill -9 $PPID; exit;; esac'
    git = alice.install_program("git", f'real={shutil.which("git")}\n{script}\nexec "$real" "$@"')
    with alice.spawn("rebase") as process:
        assert process.wait() == -signal.SIGKILL
    git.unlink()

    assert "Finished the rebase" in alice.run("absorb").err

    assert (alice.head("HEAD~"), alice.git("status", "--short")) == (bob.head(), "M a.txt")
    alice.run("undo")
    alice.run("undo")
    assert (alice.head(), alice.git("status", "--short")) == (top, "MM a.txt")
    assert (alice.git("show", ":a.txt"), (alice.path / "a.txt").read_text()) == (
        "staged",
        "unstaged\n",
    )


@pytest.mark.parametrize("command", [["--help"], ["undo", "--json"], COMMANDS[1]], ids=" ".join)
def test_a_closed_pipe_is_not_a_failed_check(alice, command):
    alice.stack("A")
    reader, writer = os.pipe()
    os.close(reader)
    with alice.spawn(*command, stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == ("", 141)
