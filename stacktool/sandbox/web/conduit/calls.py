"""What all Conduit methods have in common: declared parameters, searches and paging."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from stacktool.sandbox.differential.errors import ConduitError
from stacktool.sandbox.differential.records import Differential, phid
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User

MAX_PAGE_SIZE = 100
PAGING: dict[str, type] = {"limit": int, "after": object}
SEARCH: dict[str, type] = {"constraints": dict, "attachments": dict, **PAGING}

Json = dict[str, Any]
T = TypeVar("T")


@dataclass
class ConduitCall:
    """One authenticated Conduit request."""

    hub: Hub
    user: User
    params: Json
    writes: int = 0

    @property
    def store(self) -> Differential:
        return self.hub.state.differential

    @property
    def user_phid(self) -> str:
        return phid("USER", self.user.id)

    def uri(self, path: str) -> str:
        return f"{self.hub.phabricator_url}/{path}"

    def constraints(self, **kinds: type) -> Json:
        """`list[int]` and `list[str]` are given as `int` and `str`, under a name ending in s."""
        given: Json = self.params.get("constraints", {})
        for name, value in given.items():
            if name not in kinds:
                raise ConduitError(f'Constraint "{name}" is not a valid constraint for this query.')
            values = value if name.endswith("s") else [value]
            if not isinstance(values, list) or any(type(v) is not kinds[name] for v in values):
                raise ConduitError(
                    f'Error while reading "{name}": Expected {kinds[name].__name__}.'
                )
            if not values:
                raise ConduitError(f'Error while reading "{name}": Expected a nonempty list.')
        return given

    def page(self, items: Mapping[int, T], render: Callable[[T], Json]) -> Json:
        """Newest first. A cursor is the id of the last item shown."""
        limit, after = self.params.get("limit", MAX_PAGE_SIZE), self.params.get("after")
        if not 0 < limit <= MAX_PAGE_SIZE:
            raise ConduitError(
                f"Page size for Conduit API method calls must be 1 to {MAX_PAGE_SIZE}, but this "
                f"call specified {limit}.",
                "ERR-INVALID-PAGE-SIZE",
            )
        if after is not None and not str(after).isdecimal():
            raise ConduitError(f'Cursor "{after}" does not identify a valid object in query.')
        ids = [key for key in sorted(items, reverse=True) if after is None or key < int(after)]
        cursor = {
            "limit": limit,
            "after": str(ids[limit - 1]) if len(ids) > limit else None,
            "before": str(ids[0]) if ids and after is not None else None,
        }
        return {"data": [render(items[key]) for key in ids[:limit]], "cursor": cursor}

    def search_result(self, items: Mapping[int, T], render: Callable[[T], Json]) -> Json:
        page = self.page(items, render)
        page["cursor"]["order"] = None
        return {**page, "maps": {}, "query": {"queryKey": None}}


Handler = Callable[[ConduitCall], Any]


@dataclass(frozen=True)
class Method:
    """A Conduit method: its handler and its parameters."""

    handler: Handler
    parameters: Mapping[str, type]
    writes: bool


class Methods(dict[str, Method]):
    """Conduit methods by name, registered with a decorator."""

    def on(
        self, method: str, parameters: Mapping[str, type], *, writes: bool = False
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self[method] = Method(handler, parameters, writes)
            return handler

        return register


def php_map(values: Mapping[str, Any]) -> Mapping[str, Any] | Sequence[Any]:
    """PHP has one type for lists and maps, and writes an empty one as a list."""
    return values or []
