"""PyGithub's typed objects, with their requests sent through our `Connection`.

Import this only where it is used: PyGithub takes a tenth of a second to load.
"""

import json
from typing import Any, TypeVar

from github.GithubObject import CompletableGithubObject
from github.Repository import Repository
from github.Requester import Requester
from github.WorkflowRun import WorkflowRun

from stacktool.errors import RemoteError
from stacktool.github.connection import TIMEOUT_SECONDS, Connection, RestRefusedError
from stacktool.model.remote import RepoId, rest_url
from stacktool.web import USER_AGENT

_PAGE_SIZE = 100

Listed = TypeVar("Listed", bound=CompletableGithubObject)


class PyGithub(Requester):
    """PyGithub's requester, with our token, proxy, CA bundle, retries and rate limits.

    A reply that is not a success raises `RestRefusedError`, whichever method asked.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(
            auth=None,
            base_url=rest_url(connection.host),
            timeout=TIMEOUT_SECONDS,
            user_agent=USER_AGENT,
            per_page=_PAGE_SIZE,
            verify=True,
            retry=None,
            pool_size=None,
            lazy=True,
        )
        self._connection = connection

    def repository(self, repo: RepoId) -> Repository:
        """Costs no request until one of its attributes is read."""
        return Repository(self, url=f"/repos/{repo.slug}")

    def workflow_run(self, repo: RepoId, run_id: int) -> WorkflowRun:
        """A run to act on. PyGithub would spend a request to learn these URLs."""
        url = f"/repos/{repo.slug}/actions/runs/{run_id}"
        urls = {"cancel_url": f"{url}/cancel", "artifacts_url": f"{url}/artifacts"}
        return WorkflowRun(self, attributes=urls, url=url)

    def as_listed(self, item: Listed) -> Listed:
        """An item of a list, in which a missing attribute is None and not one more request."""
        attributes = super(CompletableGithubObject, item).raw_data
        return type(item)(self, {}, attributes, completed=True)

    def requestJsonAndCheck(
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        input: Any | None = None,
        follow_302_redirect: bool = False,
    ) -> tuple[dict[str, Any], Any]:
        reply = self._connection.rest(
            verb, self.add_parameters_to_url(url, parameters or {}), input
        )
        if reason := self._connection.refusal(reply):
            raise RestRefusedError(reply.status, reason)
        if reply.body is None and verb == "GET":
            raise RemoteError(f"{self._connection.host} did not answer with JSON.")
        return dict(reply.headers), {} if reply.body is None else reply.body

    def requestJson(
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, Any] | None = None,
        input: Any | None = None,
        cnx: Any = None,
        follow_302_redirect: bool = False,
    ) -> tuple[int, dict[str, Any], str]:
        reply_headers, body = self.requestJsonAndCheck(verb, url, parameters, headers, input)
        return 200, reply_headers, json.dumps(body)
