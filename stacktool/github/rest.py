"""The calls that only REST offers, through PyGithub. Imported on demand: it is slow to load."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from github import Auth, Github, GithubException

from stacktool.errors import UnsettledError
from stacktool.github.connection import (
    REST_VERSION,
    TIMEOUT_SECONDS,
    Connection,
    HttpReply,
)
from stacktool.model.remote import RepoId, rest_url
from stacktool.web import USER_AGENT


class Rest:
    """A write returns GitHub's reason if it declined, and None if all went well."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._github = Github(
            auth=Auth.Token(connection.token.secret),
            base_url=rest_url(connection.host),
            api_version=REST_VERSION,
            user_agent=USER_AGENT,
            timeout=TIMEOUT_SECONDS,
            verify=connection.ca_bundle or True,
            # Its default repeats a POST after a 502.
            retry=None,
            seconds_between_requests=0,
            seconds_between_writes=0,
        )

    def close(self) -> None:
        self._github.close()

    def request_reviews(self, repo: RepoId, number: int, names: Sequence[str]) -> str | None:
        """A name is a login, or ORG/TEAM."""
        request = {
            "reviewers": [name for name in names if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
        }
        return self._post(f"/repos/{repo.slug}/pulls/{number}/requested_reviewers", request)

    def add_labels(self, repo: RepoId, number: int, labels: Sequence[str]) -> str | None:
        return self._post(f"/repos/{repo.slug}/issues/{number}/labels", {"labels": list(labels)})

    def remove_label(self, repo: RepoId, number: int, label: str) -> None:
        """One that is gone already is no error."""
        self.send("DELETE", f"/repos/{repo.slug}/issues/{number}/labels/{quote(label, safe='')}")

    def permission(self, repo: RepoId, login: str) -> str | None:
        """admin, write, read or none. None if GitHub will not say."""
        reply = self.send("GET", f"/repos/{repo.slug}/collaborators/{quote(login)}/permission")
        return str(reply.body["permission"]) if reply.status == 200 else None

    def is_in_team(self, team: str, login: str) -> bool:
        """`team` is ORG/TEAM. False also where the token may not see the team."""
        org, _, slug = map(quote, team.partition("/"))
        reply = self.send("GET", f"/orgs/{org}/teams/{slug}/memberships/{quote(login)}")
        return reply.status == 200 and reply.body["state"] == "active"

    def _post(self, path: str, request: Mapping[str, object]) -> str | None:
        return self.refusal(self.send("POST", path, request))

    def refusal(self, reply: HttpReply) -> str | None:
        if reply.status == 200:
            return None
        return self._connection.redact(reply.message) or f"HTTP {reply.status}"

    def send(self, verb: str, path: str, request: Mapping[str, object] | None = None) -> HttpReply:
        """Every success has the status 200."""
        if self._connection.proxies:
            return self._connection.rest(verb, rest_url(self._connection.host) + path, request)

        def attempt() -> HttpReply:
            try:
                headers, body = self._github.requester.requestJsonAndCheck(
                    verb, path, input=request
                )
            except GithubException as error:
                return HttpReply(error.status, error.headers or {}, error.data)
            except RuntimeError as error:  # How PyGithub meets a redirect that it will not follow.
                raise UnsettledError("The repository was moved just now.") from error
            # It hands back a 307 as if it were the result.
            if isinstance(body, dict) and body.get("message") == "Moved Permanently":
                raise UnsettledError("The repository was renamed just now.")
            return HttpReply(200, headers, body)

        return self._connection.send(attempt, writes=verb != "GET")
