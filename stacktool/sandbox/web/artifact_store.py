"""The storage service that artifacts are downloaded from. It knows links, and no GitHub token."""

import base64
import hmac
import secrets
import time

from flask import Blueprint, Response, request

from stacktool.sandbox.actions.records import ArtifactRecord
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.web.site import current_site

blueprint = Blueprint("artifacts", __name__)

LINK_SECONDS = 60
_KEY = secrets.token_bytes()


def link_to(hub: Hub, artifact: ArtifactRecord) -> str:
    expiry = str(int(time.time()) + LINK_SECONDS)
    query = f"expires={expiry}&signature={_signature(artifact.id, expiry)}"
    return f"https://{hub.host}/artifact-{artifact.id}.zip?{query}"


@blueprint.get("/artifact-<int:artifact_id>.zip")
def download(artifact_id: int) -> Response:
    site = current_site()
    operation = site.traffic.begin("rest", None)
    with site.hub.transaction():
        response = _answer(site.hub, artifact_id)
    site.traffic.finish(operation, writes=0)
    return response


def _answer(hub: Hub, artifact_id: int) -> Response:
    if "Authorization" in request.headers:
        return _refusal(400, "Authentication information is not given in the correct format.")
    expiry, signature = request.args.get("expires", ""), request.args.get("signature", "")
    is_ours = hmac.compare_digest(signature.encode(), _signature(artifact_id, expiry).encode())
    if not is_ours or int(expiry) < time.time():
        return _refusal(403, "The signature is wrong or has expired.")
    for run in hub.state.actions.runs:
        for artifact in run.artifacts:
            if artifact.id == artifact_id and not artifact.expired:
                return Response(base64.b64decode(artifact.archive), mimetype="application/zip")
    return _refusal(404, "The specified blob does not exist.")


def _signature(artifact_id: int, expiry: str) -> str:
    return hmac.digest(_KEY, f"{artifact_id}:{expiry}".encode(), "sha256").hex()


def _refusal(status: int, message: str) -> Response:
    return Response(f"<Error><Message>{message}</Message></Error>", status, mimetype="text/xml")
