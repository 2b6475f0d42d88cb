"""GitHub Actions: starting workflow runs, following them, and fetching what they leave."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlsplit

import requests

from stacktool.errors import RemoteError, UnsettledError
from stacktool.github.connection import TIMEOUT_SECONDS, Connection, HttpReply
from stacktool.github.selections import login_of
from stacktool.model.remote import RepoId, rest_url
from stacktool.web import USER_AGENT, explaining_failures

if TYPE_CHECKING:
    from stacktool.github.rest import Rest

MAX_ARTIFACT_BYTES = 25_000_000
_MAX_ARTIFACT_FILES = 1000
_PAGE_SIZE = 100
# GitHub lists no more than this for a search.
_MAX_LISTED = 1000
_WANT_RUN_ID = "return_run_details"
_UPLOAD_HINT = "Have the workflow upload only its test report, then rerun it."


class DispatchRefusedError(RemoteError):
    """GitHub said no, so no run was started."""


class ArtifactError(RemoteError):
    """The artifact is gone, too large or broken. Asking again will not help."""


@dataclass(frozen=True)
class WorkflowRun:
    """Times are seconds since the epoch."""

    id: int
    title: str  # the workflow's `run-name`
    status: str  # queued, in_progress, completed and others
    conclusion: str | None
    url: str
    attempt: int
    created_at: float
    started_at: float  # of this attempt, queueing included
    updated_at: float
    actor: str | None
    event: str
    head_branch: str | None  # or tag
    head_sha: str
    workflow: str  # the file's name

    @property
    def awaits_approval(self) -> bool:
        """GitHub calls such a run completed, though it has not begun."""
        return "action_required" in (self.status, self.conclusion)

    @property
    def is_finished(self) -> bool:
        return self.status == "completed" and not self.awaits_approval


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    expired: bool
    created_at: float


class Actions:
    """A `workflow` is a file's name, like `gpu.yml`. A lost answer raises UnsettledError."""

    def __init__(self, rest: "Rest", connection: Connection) -> None:
        self._rest = rest
        self._connection = connection

    def default_branch(self, repo: RepoId) -> str | None:
        """None if the token cannot see the repository."""
        found = self._find(f"/repos/{repo.slug}")
        return str(found["default_branch"]) if found else None

    def workflow_state(self, repo: RepoId, workflow: str) -> str | None:
        """`active`, `disabled_manually` and the like, or None if the token sees no such file."""
        found = self._find(_root(repo, workflow))
        return str(found["state"]) if found else None

    def dispatch(
        self, repo: RepoId, workflow: str, ref: str, inputs: Mapping[str, str]
    ) -> int | None:
        """Start a run on a branch or tag. Returns its id, which older servers do not give."""
        path, request = f"{_root(repo, workflow)}/dispatches", {"ref": ref, "inputs": dict(inputs)}
        reply = self._rest.send("POST", path, {**request, _WANT_RUN_ID: True})
        if reply.status == 422 and _WANT_RUN_ID in reply.message:
            reply = self._rest.send("POST", path, request)
        if reason := self._rest.refusal(reply):
            hint = (
                f"Check that {workflow} declares `workflow_dispatch` with these inputs on {ref}: "
                f"{', '.join(inputs) or 'none'}."
                if reply.status == 422
                else f"Check that .github/workflows/{workflow} is on the default branch, and that "
                f"the token may run workflows in {repo.slug} (`actions: write`)."
            )
            raise DispatchRefusedError(
                f"GitHub would not start {workflow} in {repo.slug}: {reason}", hint
            )
        return reply.body.get("workflow_run_id") if isinstance(reply.body, dict) else None

    def find_run(self, repo: RepoId, run_id: int) -> WorkflowRun | None:
        found = self._find(f"{_root(repo)}/runs/{run_id}")
        return _run(found) if found else None

    def runs(
        self,
        repo: RepoId,
        workflow: str | None = None,
        event: str | None = None,
        head_sha: str | None = None,
        branch: str | None = None,
        since: float | None = None,
    ) -> list[WorkflowRun]:
        """The newest thousand, newest first. A run may take some seconds to be listed."""
        created = since and datetime.fromtimestamp(since, UTC).strftime(">=%Y-%m-%dT%H:%M:%SZ")
        filters = {"event": event, "head_sha": head_sha, "branch": branch, "created": created}
        found = self._pages(f"{_root(repo, workflow)}/runs", "workflow_runs", filters)
        # A run that starts between two pages pushes one that we have seen onto the next.
        return list({run.id: run for run in map(_run, found)}.values())

    def cancel(self, repo: RepoId, run_id: int) -> bool:
        """False if it is over already, or gone. GitHub stops it a little later."""
        reply = self._rest.send("POST", f"{_root(repo)}/runs/{run_id}/cancel")
        if reply.status in (404, 409):
            return False
        self._require(reply, f"cancel run {run_id} of {repo.slug}")
        return True

    def artifacts(self, repo: RepoId, run_id: int) -> list[Artifact]:
        """Newest first. Those of earlier attempts were created before the run's `started_at`."""
        found = self._pages(f"{_root(repo)}/runs/{run_id}/artifacts", "artifacts", {})
        return sorted(map(_artifact, found), key=lambda each: (-each.created_at, -each.id))

    def download(self, repo: RepoId, artifact: Artifact) -> dict[str, bytes]:
        """Its files by name. The names are the uploader's, so never use one as a path."""
        if artifact.size > MAX_ARTIFACT_BYTES:
            raise _too_large(artifact)
        # The link lasts a minute, so each try asks for a new one.
        reply = self._connection.send(
            lambda: self._fetch(self._link(repo, artifact), artifact), writes=False
        )
        return _unpack(reply.body, artifact)

    def _link(self, repo: RepoId, artifact: Artifact) -> str:
        api = rest_url(self._connection.host)
        reply = self._connection.get(f"{api}{_root(repo)}/artifacts/{artifact.id}/zip")
        if reply.status == 301 and reply.headers.get("location", "").startswith(f"{api}/"):
            reply = self._connection.get(reply.headers["location"])
        if reply.status in (404, 410):
            raise ArtifactError(
                f"The artifact {artifact.name} has expired or was deleted.",
                "Make a new one with `stacktool ci rerun`.",
            )
        link = reply.headers.get("location", "")
        if reply.status != 302 or not link.startswith("https://"):
            reason = self._rest.refusal(reply) or "no link"
            raise RemoteError(f"GitHub would not hand over the artifact {artifact.name}: {reason}")
        return link

    def _fetch(self, link: str, artifact: Artifact) -> HttpReply:
        """The link leads to another service and is its own credential: no token goes with it."""
        store, archive = urlsplit(link), bytearray()
        with (
            explaining_failures(store.netloc, store.query or link),
            requests.get(
                link,
                headers={"User-Agent": USER_AGENT},
                auth=lambda request: request,  # Or requests would add an entry of ~/.netrc.
                timeout=TIMEOUT_SECONDS,
                verify=self._connection.ca_bundle or True,
                proxies=self._connection.proxies,
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            if response.status_code != 200:
                raise UnsettledError(f"{store.netloc} answered with HTTP {response.status_code}.")
            for chunk in response.iter_content(1 << 16):
                archive += chunk
                if len(archive) > MAX_ARTIFACT_BYTES:
                    raise _too_large(artifact)
        return HttpReply(200, {}, bytes(archive))

    def _find(self, path: str) -> dict[str, Any] | None:
        reply = self._rest.send("GET", path)
        if reply.status == 404:
            return None
        self._require(reply, f"show {path.removeprefix('/repos/').partition('?')[0]}")
        return dict(reply.body)

    def _pages(self, path: str, key: str, filters: Mapping[str, object]) -> Iterator[Any]:
        query = {name: value for name, value in filters.items() if value}
        for page in count(1):
            paging = {"per_page": _PAGE_SIZE, "page": page}
            found = self._find(f"{path}?{urlencode(query | paging)}")
            if found is None:
                return
            yield from found[key]
            if not found[key] or page * _PAGE_SIZE >= min(found["total_count"], _MAX_LISTED):
                return

    def _require(self, reply: HttpReply, purpose: str) -> None:
        if reason := self._rest.refusal(reply):
            raise RemoteError(
                f"GitHub would not {purpose}: {reason}",
                "Check the run on GitHub, and that the token has the `actions` permission.",
            )


def _root(repo: RepoId, workflow: str | None = None) -> str:
    if workflow is None:
        return f"/repos/{repo.slug}/actions"
    name = workflow.removeprefix(".github/workflows/")
    return f"/repos/{repo.slug}/actions/workflows/{quote(name, safe='')}"


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def _run(found: Mapping[str, Any]) -> WorkflowRun:
    return WorkflowRun(
        id=found["id"],
        title=found["display_title"],
        status=found["status"] or "queued",
        conclusion=found["conclusion"],
        url=found["html_url"],
        attempt=found.get("run_attempt", 1),
        created_at=_seconds(found["created_at"]),
        started_at=_seconds(found.get("run_started_at") or found["created_at"]),
        updated_at=_seconds(found["updated_at"]),
        actor=login_of(found.get("actor")),
        event=found["event"],
        head_branch=found["head_branch"],
        head_sha=found["head_sha"],
        workflow=found["path"].partition("@")[0].rpartition("/")[2],
    )


def _artifact(found: Mapping[str, Any]) -> Artifact:
    created_at = _seconds(found["created_at"])
    return Artifact(
        found["id"], found["name"], found["size_in_bytes"], found["expired"], created_at
    )


def _unpack(archive: bytes, artifact: Artifact) -> dict[str, bytes]:
    """PR code may have made the archive, so what it says of its own sizes counts for nothing."""
    files: dict[str, bytes] = {}
    room = MAX_ARTIFACT_BYTES
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            entries = [each for each in opened.infolist() if not each.filename.endswith("/")]
            if len(entries) > _MAX_ARTIFACT_FILES:
                raise _too_large(artifact)
            for entry in entries:
                # Python can bound the output of no other method.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile("unusual compression")
                if entry.filename in files:
                    raise zipfile.BadZipFile("one file would hide another")
                with opened.open(entry) as file:
                    files[entry.filename] = file.read(room + 1)
                room -= len(files[entry.filename])
                if room < 0:
                    raise _too_large(artifact)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OverflowError,
        RuntimeError,  # An encrypted file, or a feature that Python lacks.
        ValueError,
    ) as error:
        raise ArtifactError(
            f"The artifact {artifact.name} is not a usable zip archive.", _UPLOAD_HINT
        ) from error
    return files


def _too_large(artifact: Artifact) -> ArtifactError:
    limits = f"{MAX_ARTIFACT_BYTES // 10**6} MB or {_MAX_ARTIFACT_FILES} files"
    return ArtifactError(f"The artifact {artifact.name} holds more than {limits}.", _UPLOAD_HINT)
