"""ghstack's commands, its name, and the settings in `.ghstackrc`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from stacktool.cli.main import main
from tests.support.landing import approved_stack, blockers, ordinary_pull, titles_on
from tests.support.person import Outcome
from tests.support.proxy import proxy_to

GHSTACKS_FLAGS = {
    "submit": "-m --message -u --update-fields --short --force --no-skip --draft -B --base -s "
    "--stack -S --no-stack --direct --no-direct --reviewer --label --no-fetch",
    "land": "--force",
    "checkout": "--same-base",
    "cherry-pick": "-s --stack --no-fetch",
    "pull": "--continue",
    "log": "--pr",
    "action": "--close",
    "rage": "--latest",
    "config": "--unset",
    **dict.fromkeys(["unlink", "sync", "status", "auth"], ""),
}


@pytest.fixture
def ghstack(alice, tmp_path):
    link = tmp_path / "ghstack"
    link.symlink_to(Path(sys.executable).with_name("stacktool"))

    def run(*args, expect=0):
        env = {**os.environ, **alice.env}
        done = subprocess.run(
            [link, *args], cwd=alice.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def ghstackrc(sandbox, sealed_home):
    path, written = sealed_home / ".ghstackrc", []

    def write(**values):
        lines = (
            f"{key} = {value}\n" for key, value in ({"github_url": sandbox.host} | values).items()
        )
        path.write_text("# mine\n[ghstack]\n" + "".join(lines))
        written.append((path.read_bytes(), path.stat().st_mtime_ns))

    yield write
    assert (path.read_bytes(), path.stat().st_mtime_ns) == written[-1], "it was rewritten"


@pytest.fixture
def proxy(sandbox):
    """Its URL, and a list with an entry for each tunnel to the sandbox."""
    with proxy_to(sandbox) as running:
        yield running.address, running.tunnels


def wishes(github, number):
    pull = github.pull(number)
    return [u["login"] for u in pull["requested_reviewers"]], [x["name"] for x in pull["labels"]]


@pytest.mark.parametrize("name", GHSTACKS_FLAGS)
def test_every_command_of_ghstack_takes_its_flags(name):
    flags = {
        flag for each in main.commands[name].params for flag in each.opts + each.secondary_opts
    }

    assert flags >= {"--debug", *GHSTACKS_FLAGS[name].split()}


@pytest.mark.long
def test_named_ghstack_it_submits_without_a_command(alice, github, ghstack):
    alice.stack("A")
    alice.install_hook("pre-ghstack", 'test "$GHSTACK" = 1')
    assert "created" in ghstack().out

    alice.amend({"a.txt": "two\n"})
    assert ghstack("--debug", "--short", "-um", "land").out == github.pull(1)["html_url"] + "\n"
    assert "land" in github.git("log", "-1", "--format=%s", "gh/alice/1/head")


def test_named_ghstack_a_slip_never_becomes_a_submit(alice, github, ghstack):
    alice.stack("A")

    assert "No such command 'lnad'" in ghstack("-u", "lnad", expect=2).err
    assert "dry run" in ghstack("--dry-run", "submit", "HEAD").err
    assert "no command, it submits" in ghstack("--help").out
    assert github.pulls() == []


@pytest.mark.long
def test_ghstacks_land_force_skips_no_check(alice, github, ghstack):
    approved_stack(alice, "A")
    github.set_status(1, "lint", "failure")

    said = ghstack("land", "--force", "1", expect=3).err
    assert "--force alone has no effect" in said
    assert "lint" in said

    ghstack("land", "--force", "--reason=Flaky", github.pull(1)["html_url"])
    assert titles_on(github) == ["A (#1)"]


def test_action_closes_only_when_told(alice, bob, github):
    url = alice.submitted_stack("A").column("url")[0]

    assert "`stacktool action --close 1`" in bob.refused("action", url, expect=0)
    bob.refused("action", "--close", "--dry-run", url, expect=0)
    assert "no pull request #7" in bob.refused("action", "7", expect=2)

    assert bob.run("action", "--close", url, "--json").column("action") == ["closed"]
    assert github.pull(1)["state"] == "closed"


@pytest.mark.long
def test_status_of_a_pull_request_is_lands_verdict_from_any_clone(alice, clone_as, github):
    submitted = alice.submitted_stack("A", "B", "C")
    github.review(1)
    github.set_status(2, "lint", "failure")
    carol = clone_as("carol", "--bare")

    status = carol.run("status", submitted.column("url")[1], "--json")

    assert status.column("commit") == submitted.column("commit")[:2]
    assert status.column("blockers") == blockers(carol, "2")
    assert (status.column("local"), status.column("review")) == ([None] * 2, ["approved", "none"])
    assert status.json["next"] == "stacktool land 1"
    assert "waits for #2 below it" in carol.run("status", "#3").out

    carol.run("land", "1")
    status = carol.run("status", "2", "--json")
    assert status.column("local") == ["landed", None]
    assert status.changes[0]["commit"] == github.git("rev-parse", "main")
    assert status.json["next"] == "stacktool checkout 2"
    assert carol.run("status", "1", "--json").json["next"] == "stacktool show 1"


def test_status_of_an_ordinary_or_closed_pull_request(alice, bob, github):
    alice.stack("A")
    ordinary_pull(alice, "feature", "Plain", "Differential Revision: D7")
    assert bob.run("status", "D7", "--json").json["next"] == "stacktool status 1"

    github.edit(1, state="closed")
    assert "closed" in bob.run("status", "1").out
    elsewhere = f"https://{github.sandbox.host}/acme/other/pull/1"
    assert "not in acme/kernels" in bob.refused("status", elsewhere, expect=2)


def test_status_of_a_commit_is_the_local_stack_up_to_there(alice, github):
    alice.submitted_stack("A", "B", "C")
    alice.amend({"b.txt": "new\n"}, at="HEAD~")

    assert alice.run("status", "HEAD~", "--json").column("local") == ["same", "changed"]
    assert github.traffic(lambda: alice.run("status", "--local", "1")) == []
    assert "Leave out --local" in alice.refused("status", "--local", "9", expect=2)
    assert "stacktool show" in alice.refused("status", "origin/main", expect=2)


@pytest.mark.long
def test_reviewers_and_labels_come_from_flags_then_git_then_ghstackrc(alice, github, ghstackrc):
    ghstackrc(reviewer="bob, carol", label="cuda,100%%")
    alice.stack("A")
    alice.submit()
    assert alice.run("submit").err == ""
    alice.run("config", "label", "perf")
    alice.stack("B")
    alice.submit("--reviewer", "")
    ghstackrc(github_url="github.com", reviewer="bob")
    alice.stack("C")
    alice.submit("--label", "docs")

    assert [wishes(github, number) for number in (1, 2, 3)] == [
        (["bob", "carol"], ["cuda", "100%"]),
        ([], ["perf"]),
        ([], ["docs"]),
    ]


def test_a_standing_label_is_not_put_back_on_an_ordinary_pull_request(alice, github, ghstackrc):
    ghstackrc(reviewer="bob", label="cuda")
    alice.stack("A")
    alice.run("submit", "--single")
    assert wishes(github, 1) == (["bob"], ["cuda"])

    github.rest("DELETE", "issues/1/labels/cuda")
    alice.stack("B")
    alice.run("submit", "--single")

    assert wishes(github, 1) == (["bob"], [])


def test_remote_name_chooses_among_the_remotes(alice, ghstackrc, tmp_path):
    alice.git("remote", "rename", "origin", "upstream")
    alice.git("remote", "add", "origin", tmp_path)
    ghstackrc(remote_name="upstream")
    alice.stack("A")

    assert alice.submit().column("pr") == [1]


@pytest.mark.long
def test_the_proxy_carries_graphql_and_rest(alice, github, sandbox, ghstackrc, proxy):
    address, tunnels = proxy
    ghstackrc(proxy=f"http://me:p%%40ss@{address}", label="cuda")
    alice.stack("A")
    alice.run("submit")

    assert wishes(github, 1) == ([], ["cuda"])
    assert tunnels
    assert all(f"CONNECT {sandbox.host}" in asked and "bWU6cEBzcw==" in asked for asked in tunnels)
    assert "HTTP 200" in alice.run("rage", "--latest").out

    tunnels.clear()
    alice.run("config", "proxy", "")
    alice.run("auth")
    assert tunnels == []


def test_a_repository_cannot_name_a_proxy(alice, sandbox, proxy):
    alice.commit("A\n", {".ghstackrc": f"[ghstack]\nproxy = {proxy[0]}\n"})
    alice.git("clone", sandbox.clone_url, "inner")
    alice.git("submodule", "add", sandbox.clone_url, "inner")
    alice.git("submodule", "absorbgitdirs")

    alice.run("auth")
    alice.run("auth", "--hostname", sandbox.host)
    alice.at(alice.path / "inner").run("auth")

    assert proxy[1] == []


def test_a_bad_value_in_ghstackrc_is_named_and_not_shown(alice, ghstackrc):
    ghstackrc(proxy="ftp://me:hunter2@127.0.0.1")

    said = alice.refused("auth", expect=2)

    assert "proxy in" in said
    assert "hunter2" not in said


def test_the_retry_keys_bound_the_waits_for_a_rate_limit(alice, sandbox, ghstackrc):
    ghstackrc(max_retries=2, initial_backoff_seconds=5)
    sandbox.rate_limit(after_requests=0, times=100)

    assert "rate limit" in alice.run("auth", expect=5).err
    assert 10 < alice.clock.slept <= 15
