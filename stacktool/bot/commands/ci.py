"""`ci run`, `ci rerun` and `ci approve` in a comment. None of them waits for a job."""

import re
from collections.abc import Sequence
from functools import partial

import click

from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.bot.pinned_heads import head_as_seen
from stacktool.ci import admin
from stacktool.ci.admin import RerunRequest
from stacktool.ci.jobs.rows import JobRow
from stacktool.ci.report.summary import CiReport
from stacktool.ci.results.verdicts import JobStage
from stacktool.ci.select.targets import find_test_plan
from stacktool.ci.select.test_plan import TestPlan, read_test_plan
from stacktool.ci.select.trust import UNAPPROVED
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.errors import RefusedError
from stacktool.github.actions import DispatchRefusedError
from stacktool.model.markdown import code_span

_LIKE_A_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_MOST_LINES = 30

_lanes = click.argument("lanes", metavar="[LANE]...", nargs=-1)


@click.group()
def ci() -> None:
    """Run this PR's lanes, and those of the open PRs below it."""


@ci.command()
@_lanes
def run(lanes: tuple[str, ...]) -> CommandTask:
    """Start the jobs that have no result. A LANE runs even if no change needs it."""
    return CommandTask(Permission.WRITE, partial(_run, lanes=lanes))


@ci.command()
@_lanes
@click.option("--failed", is_flag=True, help="Only the jobs that failed.")
def rerun(lanes: tuple[str, ...], failed: bool) -> CommandTask:
    """Run again the jobs that had ended when you asked."""
    return CommandTask(Permission.WRITE, partial(_rerun, lanes=lanes, failed=failed))


@ci.command()
@click.argument("words", metavar="[COMMIT] [LANE]...", nargs=-1)
def approve(words: tuple[str, ...]) -> CommandTask:
    """Let all lanes run on an outsider's commit, and start them, with any LANE that you name.

    The commit is the head that the PR had when you asked, or else COMMIT, as a whole id.
    """
    commit = words[0] if words and _LIKE_A_COMMIT.fullmatch(words[0]) else None
    return CommandTask(
        Permission.WRITE, partial(_approve, commit=commit, lanes=words[bool(commit) :])
    )


def _run(ctx: CommandContext, lanes: Sequence[str]) -> Answer:
    report = _start(ctx, _test_plan(ctx, lanes))
    return _answer(ctx, "The lanes stand as follows.", report)


def _rerun(ctx: CommandContext, lanes: Sequence[str], failed: bool) -> Answer:
    test_plan = _test_plan(ctx, lanes)
    is_wanted = admin.has_failed if failed else admin.has_ended
    rows = admin.start_new_round(ctx.context, test_plan, is_wanted, _request(ctx))
    if rows:
        names = dict.fromkeys(map(_name, rows[:_MOST_LINES]))
        said = f"Running again: {', '.join(names)}{', and more' * (len(rows) > _MOST_LINES)}."
    else:
        said = f"No job had {'failed' if failed else 'ended'} when you asked, so none is run again."
    return _answer(ctx, said, _start(ctx, test_plan))


def _approve(ctx: CommandContext, commit: str | None, lanes: Sequence[str]) -> Answer:
    test_plan = _test_plan(ctx, lanes)
    commit = (commit or head_as_seen(ctx)).lower()
    admin.approve(ctx.context, test_plan, commit)
    if lanes:  # A trigger that names lanes starts no others.
        _start(ctx, _test_plan(ctx, ()))
    report = _start(ctx, read_test_plan(ctx.context, test_plan.target))
    return _answer(ctx, f"Lanes may run on {commit}. A later push needs a new approval.", report)


def _test_plan(ctx: CommandContext, lanes: Sequence[str]) -> TestPlan:
    number = ctx.pull.number
    if not ctx.pull.is_open:
        raise RefusedError(f"#{number} is {ctx.pull.state}, so no lane runs for it.")
    test_plan = find_test_plan(ctx.context, f"#{number}", lanes=lanes)
    if not test_plan.policy.lanes:
        raise RefusedError(
            f"{test_plan.trunk.name} declares no lanes.", "`stacktool init` writes examples."
        )
    return test_plan


def _start(ctx: CommandContext, test_plan: TestPlan) -> CiReport:
    # The hook leaves an expired result alone, unless there is a record that it is wanted.
    admin.start_new_round(ctx.context, test_plan, admin.has_expired, _request(ctx))
    try:
        return trigger(
            ctx.context, test_plan, TriggerOptions(ctx.bot_repo.setup.remote_executor_settings)
        )
    except DispatchRefusedError as error:  # Trying again later would not help.
        raise RefusedError(error.message, error.hint) from None


def _request(ctx: CommandContext) -> RerunRequest:
    return RerunRequest(ctx.post.node_id, ctx.post.written.timestamp())


def _answer(ctx: CommandContext, opening: str, report: CiReport) -> Answer:
    rows = [row for row in report.rows if row.verdict]
    lines = [f"- {_name(row)}: {_state_words(ctx, row)}" for row in rows[-_MOST_LINES:]]
    if len(rows) > _MOST_LINES:
        lines.insert(0, f"- {len(rows) - _MOST_LINES} more, lower in the stack")
    return Answer("\n\n".join([opening, "\n".join(lines) or "No change here needs a lane."]))


def _state_words(ctx: CommandContext, row: JobRow) -> str:
    if row.stage not in (JobStage.DUE, JobStage.WAITING):
        return f"{row.state()}, {code_span(row.reason)}"
    if row.start_blocker and row.start_blocker.words == UNAPPROVED:
        return f"{UNAPPROVED}, with {code_span(f'@{ctx.bot_name} ci approve')} on that PR"
    if row.start_blocker:
        return code_span(row.start_blocker.words)
    if row.lane.executor not in ctx.bot_repo.setup.executor_settings.executors:
        return f"left to a machine that runs {row.lane.executor} lanes, which this bot does not"
    return "queued"


def _name(row: JobRow) -> str:
    return f"{code_span(row.title)} for {row.subject.name}"
