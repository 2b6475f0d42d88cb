"""POST /api/METHOD: a form goes in, and HTTP 200 comes out whatever happened."""

import hmac
import json
import re
from typing import Any

from flask import Blueprint, Response, jsonify, request

from stacktool.sandbox.differential.errors import ConduitError
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.web.conduit import diffs, harbormaster, people, repositories, revisions
from stacktool.sandbox.web.conduit.calls import ConduitCall, Json, Method
from stacktool.sandbox.web.site import current_site

blueprint = Blueprint("conduit", __name__)

_METHODS = {
    **people.methods,
    **diffs.methods,
    **repositories.methods,
    **revisions.methods,
    **harbormaster.methods,
}
_TOKEN_LENGTH = 32


@blueprint.post("/api/<name>")
def serve(name: str) -> Response:
    site = current_site()
    site.git_operations.settle()
    try:
        token, params = _read_form()
        method = _find_method(name, params)
        user = _authenticate(site.hub, token)
    except ConduitError as error:
        site.traffic.finish(site.traffic.begin("conduit", None), writes=0)
        return _reply(None, error)
    operation = site.traffic.begin("conduit", user.login)
    call = ConduitCall(site.hub, user, params)
    with site.hub.transaction(writing=method.writes):
        if method.writes:
            site.hub.pause(site.traffic.write_latency)
        try:
            response = _reply(method.handler(call), None)
        except ConduitError as error:
            response = _reply(None, error)
    site.traffic.finish(operation, call.writes)
    return response


def _reply(result: Any, error: ConduitError | None) -> Response:
    return jsonify(result=result, error_code=error and error.code, error_info=error and error.info)


def _read_form() -> tuple[object, Json]:
    """The token and the parameters."""
    if request.mimetype == "application/json":
        raise ConduitError("Use form-encoded data to submit parameters to Conduit endpoints.")
    if not request.form.get("params"):
        return request.form.get("api.token"), _read_flat_form()
    try:
        params = json.loads(request.form["params"]) or {}
        json.dumps(params, ensure_ascii=False).encode()  # Python alone accepts lone surrogates.
        token = (params.pop("__conduit__", None) or {}).get("token")
    except (ValueError, TypeError, AttributeError):
        raise ConduitError("Invalid parameter information was passed to the method.") from None
    return token, params


def _read_flat_form() -> Json:
    """`constraints[ids][0]=1`, as PHP reads it."""
    tree: Json = {}
    for key, value in request.form.items():
        if key in ("api.token", "output") or key.startswith("__"):
            continue
        *path, last = re.findall(r"[^\[\]]+", key) or [key]
        branch = tree
        for step in path:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        branch[last] = value
    return {key: _loosely_typed(key, value) for key, value in tree.items()}


def _loosely_typed(key: str, value: Any) -> Any:
    if not isinstance(value, dict):
        is_number = key in ("ids", "limit", "createdStart") and value.isdecimal()
        return int(value) if is_number else value
    if all(map(str.isdecimal, value)):
        return [_loosely_typed(key, item) for item in value.values()]
    return {name: _loosely_typed(name, item) for name, item in value.items()}


def _find_method(name: str, params: Json) -> Method:
    """Also takes out the parameters that count as not given."""
    method = _METHODS.get(name)
    if method is None:
        raise ConduitError(f'Conduit API method "{name}" does not exist.', "ERR-CONDUIT-CALL")
    for key, value in list(params.items()):
        if key not in method.parameters:
            message = f"API Method \"{name}\" does not define these parameters: '{key}'."
            raise ConduitError(message, "ERR-CONDUIT-CALL")
        if value is None or value == []:
            del params[key]
        elif not isinstance(value, method.parameters[key]):
            raise ConduitError(f'Parameter "{key}" has the wrong type.')
    return method


def _authenticate(hub: Hub, token: object) -> User:
    """Each refusal repeats the token, as Phabricator's do."""
    if not token or not isinstance(token, str):
        raise ConduitError("Session key is not present.", "ERR-INVALID-SESSION")
    problem = "is not valid" if len(token) == _TOKEN_LENGTH else "has the wrong length"
    for user in hub.state.users:
        if hmac.compare_digest(hub.conduit_token(user.login).encode(), token.encode()):
            if not user.token_expired:
                return user
            problem = "was previously valid, but has expired"
    raise ConduitError(f'API token "{token}" {problem}.', "ERR-INVALID-AUTH")
