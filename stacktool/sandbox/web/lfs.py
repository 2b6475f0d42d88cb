"""Git LFS: the batch API with basic transfers. These requests are not counted as operations."""

import hashlib
import re
import secrets
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, jsonify, request, send_file

from stacktool.sandbox.forge.refusals import NotFound, Refusal, Unprocessable
from stacktool.sandbox.web.git_http import refuse, require_access
from stacktool.sandbox.web.site import current_site, current_user

blueprint = Blueprint("lfs", __name__, url_prefix="/<owner>/<name>/info/lfs")
blueprint.register_error_handler(Refusal, refuse)


@blueprint.post("/objects/batch")
def batch(owner: str, name: str) -> Response:
    user, body = current_user(), request.get_json(force=True)
    try:
        uploading = body["operation"] == "upload"
        wanted = [(str(each["oid"]), int(each["size"])) for each in body["objects"]]
    except (KeyError, TypeError, ValueError):
        abort(422)
    require_access(user, owner, name, writing=uploading)
    return _reply(transfer="basic", objects=[_offer(*each, uploading) for each in wanted])


@blueprint.put("/objects/<oid>")
def upload(owner: str, name: str, oid: str) -> Response:
    require_access(current_user(), owner, name, writing=True)
    content, path = request.get_data(), _stored_at(oid)
    if hashlib.sha256(content).hexdigest() != oid:
        raise Unprocessable("The content does not match its object id.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    draft.write_bytes(content)
    draft.replace(path)
    return Response()


@blueprint.get("/objects/<oid>")
def download(owner: str, name: str, oid: str) -> Response:
    require_access(current_user(), owner, name, writing=False)
    if not _stored_at(oid).exists():
        raise NotFound
    return send_file(_stored_at(oid), "application/octet-stream")


@blueprint.post("/locks/verify")
def verify_locks(owner: str, name: str) -> Response:
    require_access(current_user(), owner, name, writing=True)
    return _reply(ours=[], theirs=[])


def _offer(oid: str, size: int, uploading: bool) -> dict[str, Any]:
    offer: dict[str, Any] = {"oid": oid, "size": size}
    is_stored = _stored_at(oid).exists()
    link = {
        "href": request.base_url.removesuffix("batch") + oid,
        "header": {"Authorization": request.headers["Authorization"]},
    }
    if uploading and not is_stored:
        offer["actions"] = {"upload": link}
    elif not uploading and is_stored:
        offer["actions"] = {"download": link}
    elif not uploading:
        offer["error"] = {"code": 404, "message": "Object does not exist on the server"}
    return offer


def _stored_at(oid: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{64}", oid):
        raise Unprocessable("An object id is 64 hexadecimal digits.")
    return current_site().hub.git.path / "lfs" / "objects" / oid[:2] / oid[2:4] / oid


def _reply(**fields: object) -> Response:
    response = jsonify(fields)
    response.content_type = "application/vnd.git-lfs+json"
    return response
