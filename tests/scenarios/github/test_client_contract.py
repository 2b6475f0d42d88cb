"""What the GitHub client relies on. Runs against the sandbox, or against a real repository:

STACKTOOL_CONTRACT_REPO=https://github.com/you/scratch STACKTOOL_CONTRACT_TOKEN=... make contract
"""

import os
import secrets
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass

import pytest

from stacktool.cli.terminal import Terminal
from stacktool.errors import UnsettledError
from stacktool.git.clone import Clone
from stacktool.git.transport import RefUpdate, Transport
from stacktool.git.writer import CommitWriter
from stacktool.github.client import GitHub
from stacktool.github.connection import Connection
from stacktool.github.pull_loader import PullKey
from stacktool.github.tokens import Token
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import Feedback, NewPull, PullEdit, PullState
from stacktool.model.remote import RepoId, parse_remote_url
from stacktool.model.runtime import Clock

# Read before the fixtures seal the environment.
OUTSIDE = dict(os.environ)
CREDENTIAL_HELPER = '!f() { echo username=x-access-token; echo "password=$CONTRACT_TOKEN"; }; f'


@dataclass
class Scratch:
    github: GitHub
    repo: RepoId
    clone: Clone
    slot: Slot

    def ask(self, number=None):
        loader = self.github.loader(self.repo)
        loader.ask([PullKey(number, self.slot)])
        return loader

    def push(self, *updates):
        Transport(self.clone, "origin").push([updates])

    def commit(self, parent, content):
        run = self.clone.runner.run
        blob = run("hash-object", "-w", "--stdin", stdin=content).text
        entries = f"{run('ls-tree', parent).text}\n100644 blob {blob}\t{secrets.token_hex(4)}\n"
        writer = CommitWriter(self.clone)
        commit = writer.create(run("mktree", stdin=entries.encode()).text, (parent,), "Contract\n")
        writer.flush()
        return commit.oid

    def open_pull(self, title="Contract test", body="Body"):
        new = NewPull(self.slot.head, self.slot.base, title, body, draft=False)
        return self.github.create_pulls(self.ask().repository, [new])[0].number

    def eventually(self, number, state):
        for _ in range(60):
            if self.ask(number).pulls[number].state is state:
                return True
            time.sleep(1)
        return False


@pytest.fixture
def scratch(request, tmp_path):
    if url := OUTSIDE.get("STACKTOOL_CONTRACT_REPO"):
        token = OUTSIDE["STACKTOOL_CONTRACT_TOKEN"]
        env = {name: value for name, value in OUTSIDE.items() if name.lower().endswith("_proxy")}
        env |= {**os.environ, "GIT_SSL_CAINFO": OUTSIDE.get("GIT_SSL_CAINFO", "")}
        env = {name: value for name, value in env.items() if value}
    else:
        sandbox = request.getfixturevalue("sandbox")
        url, token = sandbox.clone_url, sandbox.token("alice")
        env = {**os.environ, **sandbox.env("alice"), "GIT_CONFIG_COUNT": "0"}
    env["CONTRACT_TOKEN"] = token
    settings = [
        f"credential.helper={CREDENTIAL_HELPER}",
        "user.name=Test",
        "user.email=t@t.invalid",
    ]
    options = [word for setting in settings for word in ("--config", setting)]
    subprocess.run(["git", "clone", "--quiet", *options, url, tmp_path], env=env, check=True)
    repo = parse_remote_url(url).repo
    connection = Connection(repo.host, Token(token, "the test"), env, Clock(), Terminal(env))
    with closing(GitHub(connection)) as github:
        slot = Slot(f"contract-{secrets.token_hex(4)}", 1)
        scratch = Scratch(github, repo, Clone.find(tmp_path, env), slot)
        base = scratch.clone.head().oid
        head = scratch.commit(base, b"one\n")
        scratch.push(RefUpdate(slot.base, None, base), RefUpdate(slot.head, None, head))
        yield scratch
        tips = scratch.ask().tips
        scratch.push(*(RefUpdate(name, tips[name], None) for name in slot.branches if tips[name]))


def test_what_is_missing_is_none_beside_what_exists(scratch):
    loader = scratch.ask(999_999_999)

    assert loader.pulls == {999_999_999: None}
    assert loader.tips[scratch.slot.orig] is None
    assert loader.tips[scratch.slot.base] == scratch.clone.head().oid
    assert loader.repository.viewer_can_push
    assert loader.repository.viewer == scratch.github.viewer()
    listed = scratch.github.branches_under(scratch.repo, f"gh/{scratch.slot.user}/")
    assert sorted(listed) == [scratch.slot.base, scratch.slot.head]


def test_a_pull_request_is_found_by_its_branch_and_cannot_be_opened_twice(scratch):
    number = scratch.open_pull()

    assert [pull.number for pull in scratch.ask().opened_from[scratch.slot]] == [number]
    with pytest.raises(UnsettledError, match="already exists"):
        scratch.open_pull()


def test_an_edit_changes_only_its_fields_and_keeps_their_bytes(scratch):
    number = scratch.open_pull(title="é" * 256)
    body = "<!-- hidden -->\r\n\r\ntext  \nend\n"

    scratch.github.edit_pulls(scratch.repo, [number], lambda pull: PullEdit(pull, None, body))

    pull = scratch.ask(number).pulls[number]
    assert (pull.title, pull.raw_body) == ("é" * 256, body)


def test_closing_and_reopening(scratch):
    number = scratch.open_pull()
    pull = scratch.ask(number).pulls[number]

    scratch.github.close_pulls([pull])
    assert scratch.eventually(number, PullState.CLOSED)
    scratch.github.reopen_pulls([pull])
    assert scratch.eventually(number, PullState.OPEN)


def test_a_head_that_its_base_reaches_is_merged(scratch):
    number, slot, tips = scratch.open_pull(), scratch.slot, scratch.ask().tips

    scratch.push(RefUpdate(slot.base, tips[slot.base], tips[slot.head]))

    assert scratch.eventually(number, PullState.MERGED)


def test_a_lost_lease_moves_nothing(scratch):
    slot, tips = scratch.slot, scratch.ask().tips
    newer = scratch.commit(tips[slot.head], b"two\n")

    with pytest.raises(UnsettledError):
        scratch.push(RefUpdate(slot.orig, None, newer), RefUpdate(slot.head, None, newer))

    assert [scratch.ask().tips[name] for name in slot.branches] == [tips[n] for n in slot.branches]


def test_a_commit_can_be_read_after_its_branch_has_moved_on(scratch):
    slot, tips = scratch.slot, scratch.ask().tips
    old = scratch.commit(tips[slot.base], b"old\n")
    scratch.push(RefUpdate(slot.orig, None, old))
    scratch.push(RefUpdate(slot.orig, old, tips[slot.head]))

    assert scratch.github.commit_message(scratch.repo, old).strip() == "Contract"


def test_feedback_labels_and_reviewers(scratch):
    number, github = scratch.open_pull(), scratch.github

    assert github.rest.add_labels(scratch.repo, number, ["stacktool-contract"]) is None
    assert "author" in github.rest.request_reviews(scratch.repo, number, [github.viewer()])
    head = scratch.ask().tips[scratch.slot.head]
    assert github.feedback(scratch.repo, {number: head}) == {number: Feedback((), (), 0, ())}
