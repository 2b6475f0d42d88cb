"""`status` of the current branch. The gate is loaded while GitHub answers the first question."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from stacktool.github.reads import Survey
from stacktool.repo import policy
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.snapshot import Scope, Snapshot, look

if TYPE_CHECKING:
    from stacktool.stack.status import Status


def branch_status(context: Context, base: str | None, chore: Callable[[], object]) -> "Status":
    """The caller's `chore` may be done during the wait for reviews and checks."""
    survey, snapshot = look_at_branch(context, base)
    context.github.meanwhile(chore)
    from stacktool.stack.pull_status import of_snapshot

    return of_snapshot(context, survey, snapshot, base)


def look_at_branch(context: Context, base: str | None) -> tuple[Survey, Snapshot]:
    policy.check_local_config(context.clone)
    context.github.meanwhile(partial(import_module, "stacktool.stack.pull_status"))
    survey = context.github.survey(context.remote.repo)
    scope = Scope(base, fresh_trunk=True, finds_ordinary=True)
    return survey, look(context, Journal(context), scope, survey)
