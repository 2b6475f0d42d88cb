"""Choosing the way to the trunk, and what every way has in common."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from stacktool.errors import RefusedError
from stacktool.gate.inspection import Case, Inspection
from stacktool.git import history, objects
from stacktool.git.merging import too_old_to_merge
from stacktool.land.wording import Wording
from stacktool.model.commit import Commit
from stacktool.repo.context import Context
from stacktool.repo.steps import Step

PUSH, MERGE, EXTERNAL = "push", "merge", "external"

# What ShipIt and Copybara leave on each commit that they export.
_EXPORTED = re.compile(r"^(?:fbshipit-source-id|PiperOrigin-RevId|GitOrigin-RevId): ", re.MULTILINE)
_COMMITS_SAMPLED = 10


class Plan(NamedTuple):
    """The next move towards the trunk."""

    steps: Sequence[Step] = ()
    commits: Sequence[Commit] = ()  # if the steps land all the PRs at once, as these
    waits_for: str | None = None  # what must happen elsewhere before the next move


class Route(Protocol):
    name: str

    def plan(
        self, inspection: Inspection, cases: Sequence[Case], wordings: Sequence[Wording]
    ) -> Plan:
        """`cases` are the PRs that have yet to land, bottom first."""


def choose_route(
    context: Context,
    inspection: Inspection,
    was_push_refused: bool,
    is_asked_by: Callable[[str], bool] | None = None,
) -> str:
    via, (comment, _) = inspection.config.via, inspection.config.handoff
    if via in (PUSH, MERGE):
        return via
    is_owner = bool(comment and is_asked_by and is_asked_by(comment))
    if not is_owner and (via == EXTERNAL or _is_exported(context, inspection.trunk.tip)):
        return EXTERNAL
    return MERGE if inspection.rules.bars_pushes or was_push_refused else PUSH


def _is_exported(context: Context, tip: str) -> bool:
    oids = history.first_parents(context.clone, tip, _COMMITS_SAMPLED)
    commits = objects.read_commits(context.clone, oids).values()
    exported = [bool(_EXPORTED.search(commit.message.text)) for commit in commits]
    return exported[0] or 2 * sum(exported) >= len(exported)


def check_can_land(inspection: Inspection, route: str, cases: Sequence[Case]) -> None:
    repository = inspection.repository
    if repository.is_archived:
        raise RefusedError(f"{repository.id.slug} is archived.", "Unarchive it.")
    if not repository.viewer_can_push and route != EXTERNAL:
        raise RefusedError(
            f"{repository.viewer} has no write access to {repository.id.slug}.",
            "Ask a maintainer to land it. `stacktool auth` shows which token is in use.",
        )
    if not all(case.replayed for case in cases):
        raise too_old_to_merge()
