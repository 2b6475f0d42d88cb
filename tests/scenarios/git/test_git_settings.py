"""The user's git and its settings change no result. `pytest --git` tries that on every scenario."""

import re

import pytest

from tests.support.person import for_stacktool


def configure(person, *settings):
    for setting in settings:
        person.git("config", "--global", *setting.split())


def git_version(person):
    return tuple(map(int, re.findall("[0-9]+", person.git("--version"))[:2]))


def test_stacktool_gets_the_git_that_was_chosen(alice, github, chosen_git):
    names = chosen_git.names
    alice.stack("A")
    alice.install_hook("pre-push", "git --version; git config --list")

    said = alice.submit().err

    assert ("git version 2.34" in said) >= ("oldest" in names)
    assert ("extensions.refstorage=reftable" in said) == ("reftable" in names)
    assert ("color.ui=always" in said) == ("hostile" in names)
    if "signing" in names:
        made = github.git("rev-list", "--branches=gh/*", "^main").split()
        alice.git("verify-commit", *made, env=for_stacktool({}))


@pytest.mark.parametrize("command", ["cherry-pick", "revert"])
def test_a_pick_in_progress_is_noticed_wherever_refs_are_stored(alice, command):
    for word in ("one", "two", "three"):
        alice.commit(f"{word}\n", {"f": f"{word}\n"})
    with pytest.raises(AssertionError, match="CONFLICT"):
        alice.git(command, "HEAD~")
    alice.git("add", "f")

    assert f"`git {command}` is in progress" in alice.refused("amend", "HEAD", "-m", "New")


@pytest.mark.long
@pytest.mark.parametrize("setting", ["pull.twohead ours", "merge.default union"])
def test_no_setting_settles_a_conflict_that_git_is_handed(alice, bob, setting):
    alice.commit("Mine\n", {"README.md": "mine\n"})
    alice.submit()
    bob.push_to_trunk("Theirs\n", {"README.md": "theirs\n"})
    configure(alice, setting)

    alice.run("rebase", expect=4)
    bob.run("cherry-pick", 1, expect=4)

    assert alice.git("status", "--short") == bob.git("status", "--short") == "UU README.md"


@pytest.mark.long
def test_no_setting_hides_text_from_a_diff_or_a_log(alice, tmp_path):
    alice.submitted_stack("A")
    plain = [alice.run(*words).out for words in (["diff", 1], ["log", 1, "--date=raw", "-p"])]
    (tmp_path / "attributes").write_text("* -diff\n")

    configure(alice, f"core.attributesFile {tmp_path}/attributes", "core.bigFileThreshold 1")
    configure(alice, "i18n.logOutputEncoding UTF-16")

    assert all("\n+a\n" in text for text in plain)
    assert [alice.run("diff", 1).out, alice.run("log", 1, "--date=raw", "-p").out] == plain


@pytest.mark.long
def test_files_are_checked_out_and_stored_as_autocrlf_says(alice, bob):
    alice.submitted_stack("A", "B")
    configure(bob, "core.autocrlf true")

    bob.run("checkout", 2)
    assert (bob.path / "a.txt").read_bytes() == b"a\r\n"
    bob.write({"a.txt": b"new\r\n"})
    bob.git("add", "a.txt")
    bob.run("absorb")

    assert bob.git_bytes("show", "HEAD~:a.txt") == b"new\n"
    assert bob.git("status", "--short") == ""


def test_a_bare_clone_that_git_distrusts_must_be_named(alice, clone_as):
    if git_version(alice) < (2, 38):
        pytest.skip("this git has no safe.bareRepository")
    alice.submitted_stack("A")
    bare = alice.at(clone_as("alice", "--bare").path)
    configure(alice, "safe.bareRepository explicit")

    assert "GIT_DIR" in bare.run("status", 1, "--json", expect=None).json["error"]["hint"]
    bare.env = {**bare.env, "GIT_DIR": "."}
    assert bare.run("status", 1, "--json").column("pr") == [1]


def test_hooks_that_are_declared_in_settings_run(alice):
    if git_version(alice) < (2, 54):
        pytest.skip("this git runs only hooks that are files")
    alice.stack("A")
    alice.git("config", "hook.lint.command", "echo untidy; false")
    for event in ("commit-msg", "pre-push", "post-merge"):
        alice.git("config", "--add", "hook.lint.event", event)

    assert "untidy" in alice.refused("amend", "HEAD", "-m", "New")
    assert "untidy" in alice.refused("submit")
