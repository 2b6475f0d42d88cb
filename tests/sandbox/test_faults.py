"""Injected failures, staged races, rate limits and latency."""

import time

import pytest
import requests

from stacktool.sandbox import Sandbox
from stacktool.sandbox.forge.hub import Hub
from tests.sandbox.actors import Actor, plant_branches

VIEWER = "{ viewer { login } }"
every_fault = pytest.mark.parametrize(
    ("when", "how"), [(when, how) for when in ("before", "after") for how in ("502", "drop")]
)


def comment(actor):
    return actor.request("POST", "issues/1/comments", {"body": "Hello"})


@every_fault
def test_a_failed_api_write_has_or_has_not_happened(box, author, pull, when, how):
    box.fail_request(2, when, how)
    assert comment(author).ok
    if how == "drop":
        with pytest.raises(requests.ConnectionError):
            comment(author)
    else:
        assert comment(author).status_code == 502
    expected = 2 if when == "after" else 1
    assert len(author.rest("GET", "issues/1/comments")) == expected
    assert sum(line["writes"] for line in box.requests()) == 1 + expected


@every_fault
def test_a_failed_push_has_or_has_not_happened(box, author, when, how):
    author.git("status")
    box.fail_request(2, when, how)
    author.git("fetch")
    assert ("502" in author.push_fails(x="HEAD").replace(box.host, "")) == (how == "502")
    assert ("x" in author.branches()) == (when == "after")


@every_fault
def test_a_failed_fetch_fails_once(box, author, when, how):
    author.git("status")
    box.fail_request(1, when, how)
    assert "fatal" in author.git_fails("fetch")
    author.git("fetch")


def test_an_action_runs_before_the_failure_is_delivered(box, author, reviewer, pull):
    seen = []
    box.fail_request(
        1, "after", action=lambda: seen.extend(reviewer.rest("GET", "issues/1/comments"))
    )
    assert comment(author).status_code == 502
    assert len(seen) == 1


def test_what_an_action_does_is_not_counted(box, author, reviewer, pull):
    box.on_request(1, "before", lambda: reviewer.rest("PATCH", "pulls/1", {"title": "Raced"}))
    box.fail_request(2)
    assert author.pull("title") == {"title": "Raced"}
    assert comment(author).status_code == 502


def test_an_action_after_a_fetch_is_too_late_for_it(box, author, reviewer, tips):
    author.git("status")
    box.on_request(1, "after", lambda: reviewer.push(one=tips["two"]))
    author.git("fetch")
    assert author.git("rev-parse", "origin/one") == tips["one"]
    assert "stale info" in author.push_fails("--force-with-lease", one=tips["three"])


def test_an_action_that_raises_is_reported(box, author):
    box.on_request(1, "before", lambda: 1 / 0)
    assert author.request("GET", "/user").status_code == 500
    assert [type(error) for error in box.errors] == [ZeroDivisionError]
    assert "ZeroDivisionError" in (box.directory / "errors.log").read_text()
    box.reset()


def test_pending_faults_can_be_called_off(box, author):
    box.fail_request(1)
    box.rate_limit(after_requests=0)
    box.clear_faults()
    assert author.request("GET", "/user").ok


@pytest.mark.parametrize("status", [403, 429])
def test_a_secondary_limit_refuses_writes_and_then_lifts(box, author, pull, status):
    box.rate_limit(after_writes=1, style=str(status), retry_after=7, times=2)
    assert comment(author).ok
    refusal = comment(author)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (status, "7")
    assert "secondary rate limit" in refusal.json()["message"]
    assert len(author.rest("GET", "issues/1/comments")) == 1
    assert [comment(author).status_code for _ in range(2)] == [status, 201]


def test_the_primary_limit_is_403_in_rest_and_200_in_graphql(box, author):
    box.rate_limit(after_requests=0, style="primary", retry_after=1000, times=2)
    earliest_reset = int(time.time()) + 1000
    refusal = author.request("GET", "/user")
    assert (refusal.status_code, refusal.headers["X-RateLimit-Remaining"]) == (403, "0")
    assert int(refusal.headers["X-RateLimit-Reset"]) >= earliest_reset
    assert "Retry-After" not in refusal.headers
    assert author.graphql(VIEWER)["errors"][0]["type"] == "RATE_LIMITED"
    assert "errors" not in author.graphql(VIEWER)


def test_graphql_can_be_limited_with_quota_to_spare(box, author):
    box.rate_limit(after_requests=0, style="graphql")
    assert author.request("GET", "/user").ok
    refusal = author.post_graphql(VIEWER)
    assert (refusal.status_code, refusal.json()["errors"][0]["type"]) == (200, "RATE_LIMIT")
    assert refusal.headers["X-RateLimit-Remaining"] != "0"


def test_latency_is_charged_per_operation_and_per_write(tmp_path, monkeypatch):
    charges = []
    monkeypatch.setattr("stacktool.sandbox.web.traffic.sleep", charges.append)
    monkeypatch.setattr(Hub, "pause", lambda _, seconds: charges.append(seconds))
    with Sandbox(tmp_path / "box", latency=True) as box:
        actor = Actor(box, "alice", tmp_path)
        plant_branches(box)
        actor.push(x="HEAD")
        pull_id = actor.open_pull()["node_id"]
        close = "closePullRequest(input: {pullRequestId: $id}) { clientMutationId }"
        actor.graphql(f"mutation($id: ID!) {{ a: {close} b: {close} }}", id=pull_id)
    assert charges == [0.4, 0.4, 0.08, 0.25, 0.08, 0.25, 0.25]
