"""Holds REST requests and replies against GitHub's OpenAPI description.

It is stricter than the description: an object may have no field that is not described.
"""

import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from stacktool.sandbox import RestExchange

DESCRIBED_VERSION = "2022-11-28"
_CHANGES = "x-github-breaking-changes"
# Any route can answer with these, though few of the descriptions say so.
_GENERAL_STATUSES = (301, 307, 400, 401, 403, 404, 422, 429)

Json = dict[str, Any]


class RestChecker:
    def __init__(self, description: Json) -> None:
        self._description = description
        # It asks an installation's account to be a user and an enterprise at once. It is either.
        account = description["components"]["schemas"]["installation"]["properties"]["account"]
        if "allOf" in account:
            account["anyOf"] = account.pop("allOf")
        self._versions = {DESCRIBED_VERSION} | {
            change["version"]
            for schema in description["components"]["schemas"].values()
            for change in schema.get(_CHANGES, [])
        }
        # A literal segment beats a parameter, as in /issues/comments/{id}.
        self._templates = sorted(description["paths"], key=lambda path: -len(_literals(path)))

    def problems(self, exchange: RestExchange) -> list[str]:
        return self.request_problems(exchange) + self.reply_problems(exchange)

    def route(self, exchange: RestExchange) -> tuple[str, str] | None:
        """The method and path template by which GitHub describes this request."""
        path = re.sub(r"^/repositories/\d+", "/repos/owner/repo", exchange.path)
        for template in self._templates:
            operation = self._description["paths"][template].get(exchange.method.lower())
            if operation and re.fullmatch(self._pattern(template, operation), path):
                return exchange.method, template
        return None

    def request_problems(self, exchange: RestExchange) -> list[str]:
        return _located(exchange, self._request_problems(exchange))

    def reply_problems(self, exchange: RestExchange) -> list[str]:
        return _located(exchange, self._reply_problems(exchange))

    def _request_problems(self, exchange: RestExchange) -> Iterator[str]:
        if _version(exchange) not in self._versions:
            yield f"there is no API version {_version(exchange)}"
        operation = self._operation(exchange)
        if operation is None:
            yield "GitHub has no such route"
            return
        parameters = self._parameters(operation, "query")
        query_schema = {
            "properties": {name: each["schema"] for name, each in parameters.items()},
            "required": [name for name, each in parameters.items() if each.get("required")],
            "additionalProperties": False,
        }
        query = {
            name: _typed(value, parameters.get(name)) for name, value in exchange.query.items()
        }
        yield from self._violations("query", query, query_schema, exchange)
        described = self._resolve(operation.get("requestBody", {}))
        if exchange.body is not None and described:
            yield from self._violations("body", exchange.body, _json_schema(described), exchange)
        elif exchange.body:
            yield "the route takes no body"
        elif described.get("required"):
            yield "the route needs a body"

    def _reply_problems(self, exchange: RestExchange) -> Iterator[str]:
        operation = self._operation(exchange) or {"responses": {}}
        described = self._resolve(operation["responses"].get(str(exchange.status), {}))
        if not described and exchange.status not in (304, *_GENERAL_STATUSES):
            yield f"the route never answers {exchange.status}"
        elif exchange.status != 304 and (schema := _json_schema(described)):
            yield from self._violations("reply", exchange.reply, schema, exchange)
        elif exchange.status in _GENERAL_STATUSES:
            name = "validation-error" if exchange.status == 422 else "basic-error"
            schema = {"$ref": f"#/components/schemas/{name}"}
            yield from self._violations("reply", exchange.reply, schema, exchange)
        elif exchange.status != 304 and exchange.reply is not None:
            yield f"a {exchange.status} has no body"

    def _violations(self, part: str, value: Any, schema: Json, exchange: RestExchange) -> list[str]:
        validator = Draft7Validator(self._strict(schema, _version(exchange)))
        errors = (best_match([error]) for error in validator.iter_errors(value))
        return [f"{part}{error.json_path[1:]}: {error.message}" for error in errors]

    def _strict(self, schema: Json, version: str) -> Json:
        """Plain JSON Schema for an OpenAPI one, with references inlined and objects closed."""
        schema = _as_of(version, self._resolve(schema))
        for part in schema.pop("allOf", []):
            part = _as_of(version, self._resolve(part))
            properties = {**part.get("properties", {}), **schema.get("properties", {})}
            required = [*part.get("required", []), *schema.get("required", [])]
            schema = {**part, **schema, "properties": properties, "required": required}
        if properties := schema.get("properties"):
            # A few fields are required without being described.
            properties = {name: {} for name in schema.get("required", [])} | properties
            schema["properties"] = {k: self._strict(v, version) for k, v in properties.items()}
            schema.setdefault("additionalProperties", False)
        for keyword in ("items", "additionalProperties"):
            if isinstance(schema.get(keyword), dict):
                schema[keyword] = self._strict(schema[keyword], version)
        # GitHub's alternatives overlap, so "exactly one" would reject valid values.
        if alternatives := schema.pop("oneOf", None) or schema.get("anyOf"):
            schema["anyOf"] = [self._strict(each, version) for each in alternatives]
        return {"if": {"type": "null"}, "else": schema} if schema.get("nullable") else schema

    def _operation(self, exchange: RestExchange) -> Json | None:
        route = self.route(exchange)
        if route is None:
            return None
        return _as_of(_version(exchange), self._description["paths"][route[1]][route[0].lower()])

    def _pattern(self, template: str, operation: Json) -> str:
        pattern = re.escape(template)
        for name, parameter in self._parameters(operation, "path").items():
            segment = r"\d+" if parameter["schema"].get("type") == "integer" else "[^/]+"
            wanted = ".+" if parameter.get("x-multi-segment") else segment
            pattern = pattern.replace(re.escape(f"{{{name}}}"), wanted)
        return pattern

    def _parameters(self, operation: Json, place: str) -> dict[str, Json]:
        parameters = map(self._resolve, operation.get("parameters", []))
        return {each["name"]: each for each in parameters if each["in"] == place}

    def _resolve(self, item: Json) -> Json:
        if "$ref" not in item:
            return item
        _, _, section, name = item["$ref"].split("/")
        return self._resolve(self._description["components"][section][name])


def _as_of(version: str, item: Json) -> Json:
    """A copy with the changes of every API version up to this one."""
    for change in item.get(_CHANGES, []):
        if change["version"] <= version:
            for patch in _as_merge_patches(change["patch"]):
                item = _merge_patch(item, patch)
    return dict(item)


def _as_merge_patches(patch: Json | list[Json]) -> Iterator[Json]:
    """A few changes are lists of JSON Patch operations on objects."""
    if isinstance(patch, dict):
        yield patch
        return
    for operation in patch:
        nested = operation.get("value")
        for key in reversed(operation["path"].split("/")[1:]):
            nested = {key.replace("~1", "/").replace("~0", "~"): nested}
        yield nested


def _merge_patch(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge_patch(merged.get(key), value)
    return merged


def _version(exchange: RestExchange) -> str:
    headers = {name.lower(): value for name, value in exchange.headers.items()}
    return headers.get("x-github-api-version", DESCRIBED_VERSION)


def _json_schema(described: Json) -> Json:
    return described.get("content", {}).get("application/json", {}).get("schema", {})


def _typed(text: str, parameter: Json | None) -> object:
    kind = parameter and parameter["schema"].get("type")
    if kind == "boolean":
        return {"true": True, "false": False}.get(text, text)
    return int(text) if kind == "integer" and text.isdecimal() else text


def _literals(template: str) -> str:
    return re.sub(r"\{[^}]*\}", "", template)


def _located(exchange: RestExchange, problems: Iterator[str]) -> list[str]:
    return [f"{exchange.method} {exchange.path}: {problem}" for problem in problems]
