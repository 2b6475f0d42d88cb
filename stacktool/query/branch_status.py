"""`status` of the current branch. The gate is loaded while GitHub answers the first question."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from stacktool.changes import policy
from stacktool.changes.stack import LoadOptions, Stack, look
from stacktool.context import Context
from stacktool.github.reads import PullLoader
from stacktool.state.journal import Journal

if TYPE_CHECKING:
    from stacktool.query.status import Status


def branch_status(context: Context, base: str | None, chore: Callable[[], object]) -> "Status":
    """The caller's `chore` may be done during the wait for reviews and checks."""
    loader, snapshot = look_at_branch(context, base)
    context.github.meanwhile(chore)
    from stacktool.query.pull_status import of_snapshot

    return of_snapshot(context, loader, snapshot, base)


def look_at_branch(context: Context, base: str | None) -> tuple[PullLoader, Stack]:
    policy.check_local_config(context.clone)
    context.github.meanwhile(partial(import_module, "stacktool.query.pull_status"))
    loader = context.github.loader(context.remote.repo)
    scope = LoadOptions(base, fresh_trunk=True, finds_ordinary=True)
    return loader, look(context, Journal(context), scope, loader)
