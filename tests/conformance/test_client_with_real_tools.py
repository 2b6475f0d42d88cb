"""stacktool beside unmodified ghstack, git-lfs and ssh-keygen."""

import os
import subprocess

import pytest

from tests.conformance import tools
from tests.support.promises import assert_lists_are_complete, assert_nothing_is_stray


@pytest.fixture
def ghstack_as(sandbox, sealed_home):
    def run(person, *args):
        login = person.env["GIT_AUTHOR_NAME"].lower()
        (sealed_home / ".ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {sandbox.host}\n"
            f"github_oauth = {sandbox.token(login)}\ngithub_username = {login}\n"
        )
        command = [tools.installed(tools.GHSTACK), *args]
        env = {**os.environ, **person.env}
        finished = subprocess.run(command, cwd=person.path, env=env, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr

    return run


def test_a_stack_made_by_ghstack_is_continued_and_not_needlessly_touched(alice, github, ghstack_as):
    alice.stack("A", "B")
    ghstack_as(alice, "submit")
    head = alice.head()

    assert github.writes_by(alice.submit) == []
    assert alice.head() == head

    alice.amend({"a.txt": "new\n"}, at="HEAD~", replace=("About A", "More on A"))
    result = alice.submit()
    assert "More on A" in github.body(1)
    assert_nothing_is_stray(github, result.changes)


def test_the_two_tools_take_turns_and_ghstack_lands(alice, github, ghstack_as):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "two\n"}, at="HEAD~", replace=("About A", "Two"))
    alice.stack("C")
    ghstack_as(alice, "submit")
    alice.amend({"a.txt": "three\n"}, at="HEAD~2", replace=("Two", "Three"))

    github.rest("POST", "issues/3/comments", body="@bob has imported this pull request: D5")

    result = alice.submit()

    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)
    assert github.body(1).endswith("Three.\n")
    ghstack_as(alice, "land", result.changes[-1]["url"])
    assert github.git("show", "main:a.txt") == "three"
    assert alice.run("show", "D5", "--json").json["commit"] == github.git("rev-parse", "main")
    assert "Differential Revision: D5" in github.git("log", "-1", "--format=%B", "main")


def test_a_colleagues_rewording_through_ghstack_is_not_undone(alice, bob, ghstack_as):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/orig")
    bob.amend(replace=("About A", "By bob"))
    ghstack_as(bob, "submit")

    assert "newer submit" in alice.refused("submit")


def test_lfs_objects_are_uploaded_for_new_and_updated_pull_requests(alice, clone_as):
    tools.on_path("git-lfs")
    alice.git("lfs", "install")
    alice.git("lfs", "track", "*.png")
    alice.git("add", ".gitattributes")
    alice.commit("A\n", {"a.png": b"first"})
    alice.submit()
    alice.amend({"a.png": b"second"})
    alice.commit("B\n", {"b.png": b"third"})
    alice.submit()

    carol = clone_as("carol")
    carol.check_out("gh/alice/2/orig")

    assert carol.git("show", "HEAD:a.png").startswith("version https://git-lfs")
    assert [(carol.path / name).read_bytes() for name in ("a.png", "b.png")] == [
        b"second",
        b"third",
    ]


def test_ssh_signatures_verify(alice, github, tmp_path):
    key = tmp_path / "key"
    subprocess.run([tools.on_path("ssh-keygen"), "-qN", "", "-t", "ed25519", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"alice@example.com {key.with_suffix('.pub').read_text()}")
    alice.git("config", "gpg.format", "ssh")
    alice.git("config", "user.signingKey", key)
    alice.git("config", "commit.gpgSign", "true")

    alice.submitted_stack("A", "B")

    trust = f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}"
    verdicts = github.git("-c", trust, "log", "--format=%G?", "--branches=gh/*", "^main")
    assert verdicts.split() == ["G"] * 6
