"""Connections. A cursor holds its item's sort key, so it survives changes to the list."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from stacktool.sandbox.forge.refusals import Refusal

# A node maps each field's name to its value, or to a function of the field's arguments.
Node = dict[str, Any]
Arguments = dict[str, Any]
T = TypeVar("T")


class BadCursor(Refusal):
    """A paging cursor that the sandbox did not issue."""

    graphql_type = "INVALID_CURSOR_ARGUMENTS"


def connection(
    arguments: Arguments,
    items: Sequence[T],
    render: Callable[[T], Node],
    key: Callable[[T], Any] | None = None,
    descending: bool = False,
) -> Node:
    """Without a key, items stay in the order given."""
    keyed = [(key(item) if key else index, item) for index, item in enumerate(items)]
    keyed.sort(key=lambda pair: pair[0], reverse=descending)
    keys = [sort_key for sort_key, _ in keyed]
    start, end = 0, len(keyed)
    if arguments.get("after") is not None:
        start = sum(_locate(keys, arguments["after"], descending))
    if arguments.get("before") is not None:
        end = _locate(keys, arguments["before"], descending)[0]
    if arguments.get("first") is not None:
        end = min(end, start + arguments["first"])
    if arguments.get("last") is not None:
        start = max(start, end - arguments["last"])
    edges = [edge(at, render(item)) for at, item in keyed[start:end]]
    return {
        "edges": edges,
        "nodes": [each["node"] for each in edges],
        "totalCount": len(keyed),
        "pageInfo": {
            "hasPreviousPage": start > 0,
            "hasNextPage": end < len(keyed),
            "startCursor": edges[0]["cursor"] if edges else None,
            "endCursor": edges[-1]["cursor"] if edges else None,
        },
    }


def by_id(records: Sequence[Any], render: Callable[[Any], Node], arguments: Arguments) -> Node:
    return connection(arguments, records, render, key=lambda record: record.id)


def edge(key: Any, node: Node) -> Node:
    return {"cursor": base64.b64encode(json.dumps({"at": key}).encode()).decode(), "node": node}


def _locate(keys: list[Any], cursor: str, descending: bool) -> tuple[int, int]:
    """How many items come before the cursor's, and whether that one is still there."""
    try:
        at = json.loads(base64.b64decode(cursor, validate=True))["at"]
        return sum(key > at if descending else key < at for key in keys), keys.count(at)
    except (ValueError, TypeError, KeyError):
        raise BadCursor(f"`{cursor}` does not appear to be a valid cursor.") from None
