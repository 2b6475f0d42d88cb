"""Starting, resetting, stopping and continuing a sandbox, from Python and from the command line."""

import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from stacktool.cli.commands.sandbox import sandbox as sandbox_command
from stacktool.errors import UsageError
from stacktool.sandbox import Sandbox, SandboxError
from tests.sandbox.actors import Actor, plant_branches


def refusal_to_serve(*arguments):
    with pytest.raises(UsageError) as caught:
        sandbox_command.main(["serve", *map(str, arguments)], standalone_mode=False)
    assert caught.value.hint
    return caught.value.message


def test_the_files_describe_the_sandbox(box, author):
    manifest = json.loads((box.directory / "sandbox.json").read_text())
    keys = ["host", "repo", "clone_url", "git_dir", "ca_file", "phabricator_url", "users"]
    assert list(manifest) == keys
    assert manifest["clone_url"] == f"https://{box.host}/acme/kernels.git"
    assert list(manifest["users"]) == ["alice", "bob", "carol", "mallory", "stackbot"]
    assert manifest["users"]["bob"] == {
        "token": box.token("bob"),
        "conduit_token": box.conduit_token("bob"),
        "env": box.env("bob"),
    }
    script = '. "$0" && git ls-remote "$1"'
    author.run("sh", "-c", script, box.directory / "bob.env", box.clone_url, cwd=author.home)
    line = json.loads((box.directory / "requests.jsonl").read_text())
    assert line == {"kind": "fetch", "user": "bob", "writes": 0}


def test_reset_undoes_everything_but_the_address(box, author, pull, tips):
    box.add_user("dave")
    box.rename("acme/other")
    box.set_default_branch("one")
    box.expire_token("alice")
    box.fail_request(1)
    box.reset()
    assert (box.requests(), box.rest_exchanges, box.repo) == ([], [], "acme/kernels")
    assert author.rest("GET", "pulls?state=all") == []
    assert author.git("ls-remote").split() == [
        tips["main"],
        "HEAD",
        tips["main"],
        "refs/heads/main",
    ]
    assert author.repository(f'object(oid: "{tips["one"]}") {{ oid }}') == {"object": None}
    assert not (box.directory / "dave.env").exists()


def test_serving_again_loses_nothing(tmp_path, capfd):
    with Sandbox(tmp_path / "box") as box:
        actor, tips = Actor(box, "alice", tmp_path), plant_branches(box)
        actor.open_pull()
        remark = {"body": "Why?", "commit_id": tips["one"], "path": "one.txt", "line": 1}
        actor.rest("POST", "pulls/1/comments", remark)
        box.protect("main", pushers=["bob"])
        before = actor.rest("GET", "pulls/1"), actor.rest("GET", "pulls/1/comments")
    assert not (box.directory / "sandbox.json").exists()
    with box:
        assert (actor.rest("GET", "pulls/1"), actor.rest("GET", "pulls/1/comments")) == before
        assert "GH006" in actor.push_fails(main=tips["one"])
        assert actor.open_pull("two")["number"] == 2
    assert capfd.readouterr() == ("", "")
    assert "already holds a sandbox" in refusal_to_serve(box.directory, "--from", actor.clone)


def test_a_source_gives_its_branches_and_its_trunk(author, tmp_path):
    author.git("branch", "--move", "trunk")
    author.git("branch", "feature")
    tip = author.commit("a")
    with Sandbox(tmp_path / "copy", source=author.clone) as copy:
        actor = Actor(copy, "bob", tmp_path)
        actor.push(extra="HEAD")
        copy.reset()
        assert set(actor.branches()) == {"trunk", "feature"}
        assert (actor.git("rev-parse", "HEAD"), actor.git("branch")) == (tip, "* trunk")


def test_bad_input_is_refused_and_leaves_nothing(box, author, tmp_path):
    target, empty = tmp_path / "new", tmp_path / "empty"
    author.git("init", str(empty))
    assert "is not empty" in refusal_to_serve(author.clone)
    assert "Cannot keep a sandbox" in refusal_to_serve(author.clone / "README.md")
    assert author.git("status", "--porcelain") == ""
    assert "already serving" in refusal_to_serve(box.directory)
    assert (box.directory / "sandbox.json").exists()
    assert "Cannot copy" in refusal_to_serve(target, "--from", tmp_path / "absent")
    assert "no branches" in refusal_to_serve(target, "--from", empty)
    assert "in use" in refusal_to_serve(target, "--port", box.host.partition(":")[2])
    assert list(target.iterdir()) == []


@pytest.mark.parametrize(
    "misuse",
    [
        lambda box: box.token("nobody"),
        lambda box: box.add_user("../x"),
        lambda box: box.fail_request(0),
        lambda box: box.fail_request(1, how="500"),
        lambda box: box.rate_limit(),
        lambda box: box.rename("no-owner"),
        lambda box: box.set_default_branch("absent"),
        lambda box: box.add_check_run("main", "test", "completed"),
        lambda box: box.shown_files(1),
    ],
)
def test_a_mistaken_switch_raises(box, misuse):
    with pytest.raises(SandboxError):
        misuse(box)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_until_it_is_signalled(tmp_path, stop):
    command = [sys.executable, "-m", "stacktool", "sandbox", "serve", tmp_path / "box", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            manifest = json.loads(server.stdout.readline())
            assert manifest == json.loads((tmp_path / "box" / "sandbox.json").read_text())
        finally:
            server.send_signal(stop)
        advice = server.communicate(timeout=60)[1]
    assert server.returncode == 0
    assert f"git clone {manifest['clone_url']}" in advice
    assert not (tmp_path / "box" / "sandbox.json").exists()


def test_silent_and_distrustful_clients_hold_up_nobody(box, author):
    address, port = box.host.split(":")
    with socket.create_connection((address, int(port))):
        with pytest.raises(requests.exceptions.SSLError):
            author.request("GET", "/user", verify=True)
        assert author.rest("GET", "/user")["login"] == "alice"


def test_of_concurrent_creations_exactly_one_wins(act_as, tips):
    actors = [act_as("alice") for _ in range(8)]
    body = {"title": "Title", "head": "one", "base": "base"}
    with ThreadPoolExecutor(len(actors)) as pool:
        replies = pool.map(lambda actor: actor.request("POST", "pulls", body), actors)
    assert sorted(reply.status_code for reply in replies) == [201] + [422] * 7
