"""Plain REST requests and PyGithub's share one path: its proxy, its CA bundle and its cost."""

from contextlib import ExitStack

import pytest

from stacktool.errors import RemoteError
from stacktool.github.apps import NotInstalledError
from stacktool.github.connection import Preferences
from stacktool.github.pygithub import PyGithub
from tests.support.proxy import proxy_to
from tests.support.rest_client import CALLS, Client


@pytest.fixture
def client(sandbox):
    with ExitStack() as closer:
        yield Client(sandbox, closer)


@pytest.fixture
def proxy(sandbox):
    with proxy_to(sandbox) as running:
        yield running


APP_CALLS = {"installations", "installation", "token"}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_one_request_and_obeys_the_proxy_variables(client, proxy, monkeypatch, name):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")

    assert client.requests_of(lambda: CALLS[name](client))[1] == 1
    assert len(proxy.tunnels) == 1

    proxy.is_refusing = True
    with pytest.raises(RemoteError, match="the proxy failed"):
        CALLS[name](client)

    proxy.tunnels.clear()
    monkeypatch.setenv("NO_PROXY", client.repo.host.partition(":")[0])
    CALLS[name](client)
    assert proxy.tunnels == []


@pytest.mark.parametrize("name", [name for name in CALLS if name not in APP_CALLS])
def test_a_call_obeys_the_proxy_setting_and_checks_the_certificate(client, proxy, name):
    client.preferences = Preferences(proxy=f"http://{proxy.address}")
    CALLS[name](client)
    assert len(proxy.tunnels) == 1

    client.env = {}
    with pytest.raises(RemoteError, match=r"certificate .* is not trusted"):
        CALLS[name](client)


def test_following_a_run_costs_one_request_a_step(client, sandbox):
    first, second = client.dispatch(), client.dispatch()
    sandbox.finish_run(first, artifacts={"report": {"a.xml": "<a/>"}})
    actions, labs = client.github.actions, client.labs

    run, finding = client.requests_of(lambda: actions.find_run(labs, first))
    runs, listing = client.requests_of(lambda: actions.runs(labs, "gpu.yml"))
    (artifact,), artifacts = client.requests_of(lambda: actions.artifacts(labs, first))
    cancelled, cancelling = client.requests_of(lambda: actions.cancel(labs, second))

    assert (finding, listing, artifacts, cancelling) == (1, 1, 1, 1)
    assert (run.actor, run.workflow, run.conclusion) == ("alice", "gpu.yml", "success")
    assert [each.id for each in runs] == [second, first]
    assert actions.download(labs, artifact) == {"a.xml": b"<a/>"}
    assert cancelled and not actions.cancel(labs, first)
    assert actions.find_run(labs, 999_999) is None


def test_a_field_that_a_list_leaves_out_costs_no_request(client):
    client.dispatch()
    api = PyGithub(client.connection)
    (listed,) = api.repository(client.labs).get_workflow_runs()

    assert client.requests_of(lambda: api.as_listed(listed).check_suite_id) == (None, 0)


def test_runs_are_read_across_pages(client):
    actions = client.github.actions
    client.sandbox.freeze_clock()
    started = [actions.dispatch(client.labs, "gpu.yml", "main", {}) for _ in range(101)]

    runs, requests = client.requests_of(lambda: actions.runs(client.labs))

    assert ([run.id for run in runs], requests) == (started[::-1], 2)


def test_a_read_follows_a_renamed_repository(client, sandbox):
    sandbox.rename("acme/cores")

    assert client.github.rest.permission(client.repo, "alice") == "write"
    assert client.github.actions.default_branch(client.repo) == "main"


def test_an_app_lists_its_repositories_and_knows_where_it_is_not_installed(client, sandbox):
    (installation,) = client.app.installations(client.progress)

    assert "acme/kernels" in client.app.repositories(installation, client.progress)
    with pytest.raises(NotInstalledError):
        client.app.installation_of("acme/absent", client.progress)
    with pytest.raises(NotInstalledError):
        client.app.grant(installation + 1, "acme/kernels", client.progress)


@pytest.mark.long
def test_every_pull_request_into_a_branch_is_found_before_it_is_deleted(client, alice, github):
    alice.stack("A")
    alice.git("push", "origin", *(f"HEAD:refs/heads/topic{n}" for n in range(101)))
    for number in range(101):
        github.rest("POST", "pulls", head=f"topic{number}", base="main", title="A")

    assert len(client.github.open_pulls_using(client.repo, ["main"])["main"]) == 101
