"""An App's JWT and tokens, and the token of Actions."""

import re
import time

import pytest
from github import Auth, GithubIntegration

from tests.sandbox.actors import app_jwt
from tests.support.actions import workflow


def installation_token(box, actor):
    path = f"/app/installations/{box.app().installation_id}/access_tokens"
    return actor.use_token(app_jwt(box)).rest("POST", path, status=201)["token"]


def test_pygithub_gets_a_token_that_lasts_an_hour(box, author):
    app = box.app()
    auth, url = Auth.AppAuth(app.id, app.private_key), f"https://{box.host}/api/v3"
    with GithubIntegration(auth=auth, base_url=url, verify=str(box.ca_file)) as integration:
        installation = integration.get_repo_installation("acme", "kernels")
        token = integration.get_access_token(installation.id).token
    assert re.fullmatch(rf"ghs_{app.id}_[\w-]+\.[\w-]+\.[\w-]+", token)
    (repository,) = author.use_token(token).rest("GET", "/installation/repositories")[
        "repositories"
    ]
    assert repository["full_name"] == box.repo
    author.rest("GET", "/app", status=401)
    box.advance_clock(3600)
    author.rest("GET", "pulls", status=401)
    assert author.use_token(installation_token(box, author)).rest("GET", "pulls") == []


def test_a_jwt_must_be_fresh_short_lived_and_the_apps_own(box, author):
    now = int(time.time())
    for claims in ({"iss": "7"}, {"iat": now + 900}, {"exp": now - 1}, {"exp": now + 1800}):
        author.use_token(app_jwt(box, **claims)).rest("GET", "/app", status=401)
    forged = f"{app_jwt(box).rpartition('.')[0]}.{app_jwt(box, exp=1).rpartition('.')[2]}"
    author.use_token(forged).rest("GET", "/app", status=401)
    assert author.use_token(app_jwt(box)).rest("GET", "/app")["id"] == box.app().id
    author.rest("POST", "/app/installations/1/access_tokens", status=404)
    author.rest("GET", "pulls", status=401)


def test_a_bot_is_named_one_way_in_rest_and_another_in_graphql(box, reviewer, pull):
    bot = reviewer.use_token(installation_token(box, reviewer))
    bot.rest("GET", "/user", status=403)
    user = bot.rest("POST", "issues/1/comments", {"body": "A"})["user"]
    assert (user["login"], user["type"]) == (box.app().login, "Bot")
    assert bot.graphql("{ viewer { login } }")["data"]["viewer"]["login"] == "stackbot-app[bot]"
    (comment,) = bot.pull("comments(last: 1) { nodes { author { __typename login } } }")[
        "comments"
    ]["nodes"]
    assert comment["author"] == {"__typename": "Bot", "login": "stackbot-app"}
    assert bot.repository("viewerPermission") == {"viewerPermission": None}


@pytest.mark.long
def test_only_the_app_can_push_a_workflow_or_start_one_with_a_tag(box, author):
    app, job = installation_token(box, author), box.actions_token()
    author.use_token(job).push(main=author.commit("a.txt"))
    (author.clone / ".github/workflows").mkdir(parents=True)
    head = author.commit(".github/workflows/gpu.yml", workflow(tags=["v*"]))
    refusal = "refusing to allow a GitHub App to create or update workflow"
    assert author.push_fails(main=head, new=head).count(refusal) == 2
    author.use_token(app).push(main=head)

    box.record_events()
    author.use_token(job).git("push", "origin", f"{head}:refs/tags/v1")
    (event,) = box.take_events()
    assert (event.sender, event.starts_workflows) == ("github-actions[bot]", False)
    author.use_token(app).git("push", "origin", f"{head}:refs/tags/v2")
    assert [run.head_branch for run in box.workflow_runs()] == ["v2"]
