"""Several repositories on one host."""

import pytest

from stacktool.sandbox import SandboxError
from tests.sandbox.actors import Actor, app_jwt, plant_branches


def test_a_sibling_has_its_own_branches_and_pull_requests(box, author, pull, tmp_path):
    sibling = box.add_sibling("acme/models")
    tips = plant_branches(sibling)
    box.record_events(app=True)
    bob = Actor(sibling, "bob", tmp_path)
    bob.push(extra=tips["two"])
    query = 'query($name: String!) { repository(owner: "acme", name: $name) { id } }'
    home = bob.graphql(query, name="models")["data"]["repository"]["id"]
    ends = {"headRefName": "extra", "baseRefName": "main"}
    assert bob.mutate("createPullRequest", repositoryId=home, title="Mine", **ends) is None
    assert (
        bob.mutate("addComment", subjectId=bob.rest("GET", "pulls/1")["node_id"], body="A") is None
    )
    assert [each.rest("GET", "pulls/1")["comments"] for each in (bob, author)] == [1, 0]
    assert "extra" not in author.branches()
    told = [(each.event, each.payload["repository"]["full_name"]) for each in box.take_events()]
    assert told == [(event, "acme/models") for event in ("push", "pull_request", "issue_comment")]

    number = bob.use_token(app_jwt(box)).rest("GET", "installation")["id"]
    bob.use_token(bob.rest("POST", f"/app/installations/{number}/access_tokens")["token"])
    listed = bob.rest("GET", "/installation/repositories")["repositories"]
    assert [each["full_name"] for each in listed] == ["acme/kernels", "acme/models"]
    assert bob.rest("GET", "pulls/1")["title"] == "Mine"
    with pytest.raises(SandboxError, match="already has"):
        box.add_sibling("acme/Models")
    box.reset()
    author.rest("GET", "/repos/acme/models", status=404)
