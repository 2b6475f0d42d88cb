"""The `ci` commands by which a maintainer decides what may run."""

from typing import TYPE_CHECKING

import click

from stacktool.cli import options
from stacktool.cli.commands.ci.shared import chosen_scene
from stacktool.cli.invocation import Invocation

if TYPE_CHECKING:
    from stacktool.ci.test_plan import TestPlan


@click.command()
@click.argument("lane")
@click.option("--reason", metavar="TEXT", required=True, help="Why; everyone sees it.")
@click.option(
    "--until",
    metavar="DATE",
    required=True,
    help="Such as 2027-01-31 (to the end of that day) or 2027-01-31T09:00; in UTC.",
)
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def disable(
    invocation: Invocation,
    lane: str,
    reason: str,
    until: str,
    base: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Suspend a lane for everyone, as during an outage.

    Until then it is not started, and changes land without it.
    """
    from stacktool.ci import admin
    from stacktool.ci.rows import moment
    from stacktool.cli.views.ci import show_decision

    if not (words := " ".join(reason.split())[:500]):
        raise click.UsageError("--reason needs some words.")
    end, test_plan = _seconds(until), _trunk_scene(invocation, base)
    changed = admin.suspend(invocation.context, test_plan, lane, words, end, dry_run=dry_run)
    facts = {"lane": lane, "disabled": True, "reason": words, "until": moment(end)}
    said = f"{lane} is disabled until {moment(end)}: {words}"
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


@click.command()
@click.argument("lane")
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def enable(
    invocation: Invocation, lane: str, base: str | None, dry_run: bool, as_json: bool
) -> None:
    """End a lane's suspension early."""
    from stacktool.ci import admin
    from stacktool.cli.views.ci import show_decision

    test_plan = _trunk_scene(invocation, base)
    changed = admin.resume(invocation.context, test_plan, lane, dry_run=dry_run)
    said, facts = f"{lane} is enabled.", {"lane": lane, "disabled": False}
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


@click.command()
@click.argument("target")
@click.argument("commit")
@options.dry_run
@options.as_json
@options.pass_invocation
def approve(invocation: Invocation, target: str, commit: str, dry_run: bool, as_json: bool) -> None:
    """Let the lanes run on an outsider's commit.

    COMMIT is the whole id of the head that you have read. A later push needs
    a new approval. An approving review of that commit does the same.
    """
    from stacktool.ci import admin
    from stacktool.cli.views.ci import show_decision

    test_plan = chosen_scene(invocation, {"target": target})
    changed = admin.approve(invocation.context, test_plan, commit, dry_run=dry_run)
    subject = test_plan.subjects[-1]
    facts = {"pr": subject.number, "commit": subject.head}
    said = f"Lanes may run on {commit} of {subject.name}: stacktool ci trigger {subject.number}"
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


def _trunk_scene(invocation: Invocation, base: str | None) -> "TestPlan":
    from stacktool.ci.test_plan import TestTarget, read_test_plan

    return read_test_plan(invocation.context, TestTarget(base))


def _seconds(words: str) -> float:
    from datetime import UTC, datetime

    try:
        when = datetime.fromisoformat(words)
        is_whole_day = len(words) <= len("2027-01-31")
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp() + 86399 * is_whole_day
    except (ValueError, OverflowError):
        raise click.UsageError(
            f"--until takes a date such as 2027-01-31 or 2027-01-31T09:00, not {words!r:.40}."
        ) from None
