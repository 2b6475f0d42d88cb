"""Which events are raised, and how they are delivered."""

import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stacktool.sandbox import Delivery, Sandbox, SandboxError
from tests.sandbox.actors import Actor, app_jwt, in_git_dir, plant_branches
from tests.sandbox.events import raise_every_event


class Refuser(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.headers, body))
        self.send_response_only(503)
        self.end_headers()


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_deed_raises_its_event(box, author, reviewer, tips):
    box.record_events()
    raise_every_event(box, author, reviewer, tips)
    events = box.take_events()
    assert [f"{e.sender} {e.event} {e.payload.get('action', '')}".strip() for e in events] == [
        *(
            f"alice pull_request {action}"
            for action in (
                "opened",
                "edited",
                "converted_to_draft",
                "ready_for_review",
                "labeled",
                "unlabeled",
            )
        ),
        *(f"bob issue_comment {action}" for action in ("created", "edited", "deleted")),
        "bob pull_request_review submitted",
        "bob pull_request_review edited",
        "alice pull_request_review dismissed",
        "alice pull_request closed",
        "alice pull_request reopened",
        "alice push",
        "alice pull_request synchronize",
        "bob status",
        "alice check_run created",
        "alice workflow_run requested",
        "alice workflow_run in_progress",
        "alice check_run completed",
        "alice check_suite completed",
        "alice workflow_run completed",
        "bob pull_request closed",
        "bob push",
    ]
    assert events[1].payload["changes"]["base"]["ref"] == {"from": "base"}
    assert events[-2].payload["pull_request"]["merged"]
    assert {e.event for e in events if not e.starts_workflows} == {"check_run", "check_suite"}
    assert not any("installation" in event.payload for event in events)
    assert box.take_events() == []


def test_only_branches_and_up_to_three_tags_raise_a_push(box, tips):
    def pushed(*refs):
        commands = "".join(f"create refs/{ref} {tips['one']}\n" for ref in refs)
        in_git_dir(box, "update-ref", "--stdin", stdin=commands)
        return [event.payload["ref"].removeprefix("refs/") for event in box.take_events()]

    box.record_events()
    assert pushed("tags/a", "tags/b", "tags/c", "notes/a") == ["tags/a", "tags/b", "tags/c"]
    assert pushed("tags/d", "tags/e", "tags/f", "tags/g", "heads/h") == ["heads/h"]


def test_a_delivery_is_signed_and_never_retried(box, author, tips, receiver):
    box.add_webhook(receiver.url, "secret", app=True)
    author.session.headers["X-GitHub-Api-Version"] = "2026-03-10"
    author.open_pull()
    attempts = [(each.delivery.event, each.status) for each in box.await_deliveries()]
    assert attempts == [("ping", 503), ("pull_request", 503)]
    _, (headers, body) = receiver.received
    assert headers["X-GitHub-Event"] == "pull_request"
    assert (
        headers["X-Hub-Signature-256"] == f"sha256={hmac.digest(b'secret', body, 'sha256').hex()}"
    )
    assert json.loads(body)["installation"]["id"] == box.app().installation_id
    assert "merge_commit_sha" in json.loads(body)["pull_request"]
    box.reset()
    plant_branches(box)
    assert (box.await_deliveries(), len(receiver.received)) == ([], 2)


def test_the_signature_matches_githubs_test_vector():
    headers = Delivery("", "ping", b"Hello, World!", "", 1, False).headers(
        "It's a Secret to Everybody"
    )
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert headers["X-Hub-Signature-256"] == f"sha256={digest}"


@pytest.mark.parametrize(
    "url", ["", "ftp://127.0.0.1/", "http://127.0.0.1:x/", "http://[::1", "http://a.invalid/"]
)
def test_a_webhook_must_be_http_on_loopback(tmp_path, url):
    with pytest.raises(SandboxError, match="not an http URL on loopback"):
        Sandbox(tmp_path, webhook=url)


def test_the_app_and_its_webhook_are_published_and_outlive_a_restart(tmp_path, receiver):
    box = Sandbox(tmp_path / "box", webhook=receiver.url)
    with box:
        manifest = json.loads((box.directory / "sandbox.json").read_text())
        actor = Actor(box, "alice", tmp_path).use_token(app_jwt(box))
        plant_branches(box)
        pull = Actor(box, "bob", tmp_path).open_pull()
        box.protect("base", approvals=1)
        box.allow_auto_merge()
        Actor(box, "bob", tmp_path).mutate(
            "enablePullRequestAutoMerge", pullRequestId=pull["node_id"]
        )
        box.await_deliveries()
    with box:
        assert box.manifest() == manifest
        assert actor.rest("GET", "/app")["id"] == manifest["app"]["id"]
        assert Actor(box, "bob", tmp_path).rest("GET", "pulls/1")["auto_merge"]
    headers, body = receiver.received[0]
    digest = hmac.digest(manifest["webhook"]["secret"].encode(), body, "sha256")
    assert headers["X-Hub-Signature-256"] == f"sha256={digest.hex()}"
