"""Which of several repositories a request is about. One request reaches only one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from flask import g, request
from graphql import FieldNode, OperationDefinitionNode, value_from_ast_untyped

from stacktool.sandbox.web.formats import number_in
from stacktool.sandbox.web.site import first_site

# The ids of a sibling's records count up from its own, which is a multiple of this.
IDS_PER_REPOSITORY = 1_000_000


def choose_by_path() -> None:
    path = request.view_args or {}
    name = f"{path.get('owner')}/{path.get('repo') or path.get('name')}".removesuffix(".git")
    _choose([name, path.get("repository_id"), path.get("artifact_id")])


def choose_by_operation(operation: OperationDefinitionNode, variables: dict[str, Any]) -> None:
    _choose(_repository_hints(operation, variables))


def _repository_hints(
    operation: OperationDefinitionNode, variables: dict[str, Any]
) -> Iterator[str | int | None]:
    for field in operation.selection_set.selections:
        if not isinstance(field, FieldNode):
            continue
        given = {
            each.name.value: value_from_ast_untyped(each.value, variables)
            for each in field.arguments or ()
        }
        yield f"{given.get('owner')}/{given.get('name')}"
        yield from re.findall(r"\brepo:(\S+)", str(given.get("query")))
        if isinstance(given.get("input"), Mapping):
            given = given["input"]
        yield from (number_in(str(given[key])) for key in given if key.endswith(("id", "Id")))


def _choose(hints: Iterable[str | int | None]) -> None:
    siblings = first_site().siblings
    for hint in filter(None, hints if siblings else ()):
        for site in siblings:
            state = site.hub.state
            if isinstance(hint, int):
                is_meant = 0 <= hint - state.repository.id < IDS_PER_REPOSITORY
            else:
                is_meant = state.repository.answers_to(hint) or bool(state.fork_named(hint))
            if is_meant:
                g.sibling = site
                return
