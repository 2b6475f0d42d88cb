"""Choosing the way to the trunk, and what every way has in common."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git import history, objects
from stacktool.git.merging import too_old_to_merge
from stacktool.land.message import MessageBuilder
from stacktool.model.commits.commit import Commit
from stacktool.plan.apply import Step

PUSH, MERGE, EXTERNAL = "push", "merge", "external"

# What ShipIt and Copybara leave on each commit that they export.
_EXPORTED = re.compile(r"^(?:fbshipit-source-id|PiperOrigin-RevId|GitOrigin-RevId): ", re.MULTILINE)
_COMMITS_SAMPLED = 10


class RoutePlan(NamedTuple):
    """The next move towards the trunk."""

    steps: Sequence[Step] = ()
    commits: Sequence[Commit] = ()  # if the steps land all the PRs at once, as these
    waits_for: str | None = None  # what must happen elsewhere before the next move


class Route(Protocol):
    name: str

    def plan(
        self,
        stack_verdict: StackVerdict,
        verdicts: Sequence[PullVerdict],
        wordings: Sequence[MessageBuilder],
    ) -> RoutePlan:
        """`cases` are the PRs that have yet to land, bottom first."""


def choose_route(
    context: Context,
    stack_verdict: StackVerdict,
    was_push_refused: bool,
    is_asked_by: Callable[[str], bool] | None = None,
) -> str:
    via, (comment, _) = stack_verdict.config.via, stack_verdict.config.handoff
    if via in (PUSH, MERGE):
        return via
    is_owner = bool(comment and is_asked_by and is_asked_by(comment))
    if not is_owner and (via == EXTERNAL or _is_exported(context, stack_verdict.trunk.tip)):
        return EXTERNAL
    return MERGE if stack_verdict.rules.bars_pushes or was_push_refused else PUSH


def _is_exported(context: Context, tip: str) -> bool:
    oids = history.first_parents(context.clone, tip, _COMMITS_SAMPLED)
    commits = objects.read_commits(context.clone, oids).values()
    exported = [bool(_EXPORTED.search(commit.message.text)) for commit in commits]
    return exported[0] or 2 * sum(exported) >= len(exported)


def check_can_land(
    stack_verdict: StackVerdict, route: str, verdicts: Sequence[PullVerdict]
) -> None:
    repository = stack_verdict.repository
    if repository.is_archived:
        raise RefusedError(f"{repository.id.slug} is archived.", "Unarchive it.")
    if not repository.viewer_can_push and route != EXTERNAL:
        raise RefusedError(
            f"{repository.viewer} has no write access to {repository.id.slug}.",
            "Ask a maintainer to land it. `stacktool auth` shows which token is in use.",
        )
    if not all(verdict.replayed for verdict in verdicts):
        raise too_old_to_merge()
