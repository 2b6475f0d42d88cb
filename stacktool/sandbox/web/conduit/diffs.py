"""Uploading diffs, attaching properties to them, and reading both back."""

import json
import time
from typing import Any

from stacktool.sandbox.differential import patches
from stacktool.sandbox.differential.errors import ConduitError
from stacktool.sandbox.differential.records import Diff
from stacktool.sandbox.web.conduit.calls import ConduitCall, Json, Methods, php_map

methods = Methods()


@methods.on("differential.createrawdiff", {"diff": str, "repositoryPHID": str}, writes=True)
def create_raw_diff(call: ConduitCall) -> Json:
    repository = call.params.get("repositoryPHID") or None
    if repository and not call.store.repository(repository, call.user_phid):
        raise ConduitError(f'No such repository "{repository}"!')
    raw = patches.rerender(call.params.get("diff", ""))
    diff = Diff(len(call.store.diffs) + 1, call.user_phid, raw, int(time.time()))
    diff.repository_phid = repository
    call.store.diffs.append(diff)
    call.writes += 1
    return {"id": diff.id, "phid": diff.phid, "uri": call.uri(f"differential/diff/{diff.id}/")}


@methods.on(
    "differential.setdiffproperty", {"diff_id": object, "name": str, "data": str}, writes=True
)
def set_property(call: ConduitCall) -> None:
    diff = _find(call, "diff_id")
    if not call.params.get("name"):
        raise ConduitError("Name cannot be empty.", "ERR_NO_NAME")
    try:
        data = json.loads(call.params.get("data", "null"))
    except ValueError:
        data = None
    diff.properties[call.params["name"]] = data
    call.writes += 1


@methods.on("differential.getrawdiff", {"diffID": object})
def get_raw_diff(call: ConduitCall) -> str:
    return _find(call, "diffID").raw


@methods.on("differential.querydiffs", {"ids": list, "revisionIDs": list})
def query_diffs(call: ConduitCall) -> Any:
    ids, revisions = ({str(v) for v in call.params.get(key, [])} for key in ("ids", "revisionIDs"))
    found = {
        str(diff.id): _diff(diff)
        for diff in reversed(call.store.diffs)
        if (ids or revisions)
        and (not ids or str(diff.id) in ids)
        and (not revisions or str(diff.revision_id) in revisions)
    }
    return php_map(found)


def _find(call: ConduitCall, parameter: str) -> Diff:
    diff = call.store.diff(call.params.get(parameter))
    if diff is None:
        raise ConduitError("Diff not found.", "ERR_NOT_FOUND")
    return diff


def _diff(diff: Diff) -> Json:
    """This old method gives numbers as strings."""
    reply = {
        "id": str(diff.id),
        "revisionID": diff.revision_id and str(diff.revision_id),
        **dict.fromkeys(("dateCreated", "dateModified"), str(diff.created_at)),
        **dict.fromkeys(("sourceControlBaseRevision", "sourceControlSystem", "branch")),
        "creationMethod": "web",
        "properties": php_map(diff.properties),
    }
    commits = diff.properties.get("local:commits")
    first = next(iter(commits.values()), None) if isinstance(commits, dict) else None
    if isinstance(first, dict):
        reply |= {"authorName": first.get("author"), "authorEmail": first.get("authorEmail")}
    return reply
