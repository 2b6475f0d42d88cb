"""The `ci` commands that only read."""

from typing import Any

import click

from stacktool.cli import options
from stacktool.cli.commands.ci.shared import (
    choosing,
    chosen_scene,
    exit_by,
    local_head,
    scene_unless_offline,
)
from stacktool.cli.invocation import Invocation


@click.command()
@choosing
@local_head
@options.as_json
@options.pass_invocation
def plan(invocation: Invocation, /, local: bool, as_json: bool, **choice: Any) -> None:
    """Say which lanes each change needs, and why."""
    from stacktool.ci import run, status
    from stacktool.ci.executors.machine import Offer
    from stacktool.cli.views.ci import show_lanes

    if test_plan := scene_unless_offline(invocation, local, choice):
        report = status.plan(invocation.context, test_plan)
    else:
        report = run.try_head(invocation.context, choice["lanes"], Offer(), dry_run=True)
    show_lanes(invocation.terminal, report, as_json=as_json, with_skipped=True)


@click.command()
@choosing
@click.option("--watch", is_flag=True, help="Redraw until all has ended; exit 1 on failure.")
@options.timeout
@options.as_json
@options.pass_invocation
def status(
    invocation: Invocation, /, watch: bool, minutes: float, as_json: bool, **choice: Any
) -> None:
    """Show a table of changes by lanes, and what failed."""
    from stacktool.ci import status
    from stacktool.cli.views.ci_table import show_table

    reports = status.watch(invocation.context, chosen_scene(invocation, choice), minutes * watch)
    report = show_table(invocation.terminal, reports, as_json=as_json, is_live=watch)
    if watch:
        exit_by(report)
