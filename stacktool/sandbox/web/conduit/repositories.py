"""Diffusion's repositories, whose view policy also covers their revisions."""

import re
from dataclasses import replace
from typing import Any

from stacktool.sandbox.differential.errors import ConduitError, invalid
from stacktool.sandbox.differential.records import DiffusionRepository, phid
from stacktool.sandbox.web.conduit.calls import SEARCH, ConduitCall, Json, Methods

methods = Methods()

_EDIT: dict[str, type] = {"transactions": list, "objectIdentifier": object}


@methods.on("diffusion.repository.search", SEARCH)
def search(call: ConduitCall) -> Json:
    wanted = call.constraints(phids=str, callsigns=str, uris=str)
    uris = set(map(_normalized, wanted.get("uris", [])))
    found = {
        each.id: each
        for each in call.store.repositories
        if each.is_visible_to(call.user_phid)
        and each.phid in wanted.get("phids", [each.phid])
        and each.callsign in wanted.get("callsigns", [each.callsign])
        and (not uris or uris.intersection(map(_normalized, each.uris)))
    }
    return call.search_result(found, _repository)


@methods.on("diffusion.repository.edit", _EDIT, writes=True)
def edit(call: ConduitCall) -> Json:
    values, repositories = _values(call, "vcs", "name", "callsign", "view"), call.store.repositories
    name = call.params.get("objectIdentifier")
    old = _find(call, name) if name else DiffusionRepository(len(repositories) + 1)
    new = replace(old, **values)
    if not new.name:
        raise invalid("Repositories must have a name.")
    repositories[new.id - 1 : new.id] = [new]
    call.writes += new != old
    return {"object": {"id": new.id, "phid": new.phid}, "transactions": []}


@methods.on("diffusion.uri.edit", {"transactions": list}, writes=True)
def add_uri(call: ConduitCall) -> Json:
    values = _values(call, "repository", "uri", "io")
    if not values.get("uri"):
        raise invalid("Repository URI must be nonempty.")
    _find(call, values.get("repository")).uris.append(values["uri"])
    call.writes += 1
    number = sum(len(each.uris) for each in call.store.repositories)
    return {"object": {"id": number, "phid": phid("RURI", number)}, "transactions": []}


def _values(call: ConduitCall, *kinds: str) -> dict[str, Any]:
    given = call.params.get("transactions", [])
    for each in given:
        if not (isinstance(each, dict) and each.get("type") in kinds and "value" in each):
            raise ConduitError(f'Each transaction needs a "value" and a "type" out of {kinds}.')
    return {each["type"]: str(each["value"]) for each in given}


def _find(call: ConduitCall, name: object) -> DiffusionRepository:
    if (repository := call.store.repository(name, call.user_phid)) is None:
        raise ConduitError(f'"{name}" does not identify a valid object.')
    return repository


def _normalized(uri: str) -> str:
    """The host and the path, so that the https and ssh URIs of one repository are equal."""
    place = re.sub(r"^(?:[a-z+]+://)?(?:[^@/]*@)?([^:/]*)(?::[0-9]+/|[:/])", r"\1/", uri)
    return place.rstrip("/").removesuffix(".git")


def _repository(repository: DiffusionRepository) -> Json:
    fields = {"name": repository.name, "vcs": repository.vcs, "callsign": repository.callsign}
    return {
        "id": repository.id,
        "type": "REPO",
        "phid": repository.phid,
        "fields": {**fields, "status": "active", "policy": {"view": repository.view}},
        "attachments": {},
    }
