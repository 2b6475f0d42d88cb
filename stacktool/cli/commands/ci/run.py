"""The `ci` commands that start jobs."""

from typing import TYPE_CHECKING, Any

import click

from stacktool.cli import options
from stacktool.cli.commands.ci.shared import (
    Command,
    choosing,
    chosen_scene,
    exit_by,
    local_head,
    scene_unless_offline,
    together,
)
from stacktool.cli.invocation import Invocation

if TYPE_CHECKING:
    from stacktool.ci.report import CiReport
    from stacktool.ci.trigger import TriggerOptions

_EXECUTORS = ("local", "actions", "slurm")


def _offering(command: Command) -> Command:
    return together(
        click.option(
            "-e",
            "--env",
            "names",
            metavar="NAME",
            multiple=True,
            help="Let local and Slurm jobs see this variable. Repeatable.",
        ),
        click.option(
            "-j",
            "--jobs",
            cls=options.Bounded,
            type=click.IntRange(1, 256),
            metavar="N",
            default=4,
            show_default=True,
            help="How many jobs to run at a time on this machine.",
        ),
    )(command)


def _starting(command: Command) -> Command:
    return together(
        click.option(
            "--executor",
            "executors",
            type=click.Choice(_EXECUTORS),
            metavar="NAME",
            multiple=True,
            help="Start only lanes for local, actions or slurm. Repeatable.",
        ),
        _offering,
        click.option("--wait", is_flag=True, help="Follow all jobs to the end; exit 1 on failure."),
        options.timeout,
    )(command)


@click.command()
@choosing
@_offering
@click.option("--report", "reports", is_flag=True, help="Put the results on GitHub.")
@click.option("--fresh", is_flag=True, help="Run even what has passed before.")
@local_head
@options.dry_run
@options.as_json
@options.pass_invocation
def run(
    invocation: Invocation,
    /,
    names: tuple[str, ...],
    jobs: int,
    reports: bool,
    fresh: bool,
    local: bool,
    dry_run: bool,
    as_json: bool,
    **choice: Any,
) -> None:
    """Run lanes on this machine.

    Each job gets a throwaway checkout, a time limit and a clean environment.
    That is not isolation: the code can do whatever you can. Without GitHub,
    it tests HEAD under your checkout's own .stacktool.toml.
    """
    from stacktool.ci import run
    from stacktool.cli.views.ci import show_lanes

    if reports and (fresh or local):
        instead = "Use `stacktool ci rerun`." if fresh else "Reporting needs GitHub."
        raise click.UsageError(f"--report excludes --{'fresh' if fresh else 'local'}. {instead}")
    context = invocation.context
    wishes = _trigger_options(invocation, ("local",), names, jobs, False, 0, dry_run)
    if reports:
        report = run.run_and_report(
            context, chosen_scene(invocation, choice, as_local=True), wishes
        )
    elif test_plan := scene_unless_offline(invocation, local, choice):
        report = run.try_scene(context, test_plan, wishes.offer, fresh=fresh, dry_run=dry_run)
    else:
        report = run.try_head(context, choice["lanes"], wishes.offer, dry_run=dry_run)
    show_lanes(invocation.terminal, report, as_json=as_json, dry_run=dry_run)
    if report.has_failure and not dry_run:
        click.get_current_context().exit(1)


@click.command()
@choosing
@click.option("--all", "everything", is_flag=True, help="Every open PR of the repository.")
@_starting
@options.dry_run
@options.as_json
@options.pass_invocation
def trigger(
    invocation: Invocation,
    /,
    target: str | None,
    lanes: tuple[str, ...],
    config_from_pr: bool,
    base: str | None,
    everything: bool,
    as_json: bool,
    **starting: Any,
) -> None:
    """Start the jobs that are missing, each once.

    It also cancels superseded runs, records finished ones, and keeps each
    PR's statuses and comment current. Local lanes run here and now.
    """
    from stacktool.ci import trigger as hook

    wishes = _trigger_options(invocation, **starting)
    if not everything:
        choice = {"target": target, "lanes": lanes, "config_from_pr": config_from_pr, "base": base}
        report = hook.trigger(invocation.context, chosen_scene(invocation, choice), wishes)
    elif target or lanes or config_from_pr or base:
        raise click.UsageError("--all takes no TARGET, --lane, --base or --config-from-pr.")
    else:
        report = hook.trigger_all(invocation.context, wishes)
    _conclude(invocation, report, wishes, as_json)


@click.command()
@choosing
@click.option("--failed", is_flag=True, help="Only the jobs that failed.")
@_starting
@options.dry_run
@options.as_json
@options.pass_invocation
def rerun(
    invocation: Invocation,
    /,
    target: str | None,
    lanes: tuple[str, ...],
    config_from_pr: bool,
    base: str | None,
    failed: bool,
    as_json: bool,
    **starting: Any,
) -> None:
    """Run jobs again, though they have a result."""
    from stacktool.ci import admin

    wishes = _trigger_options(invocation, **starting)
    choice = {"target": target, "lanes": lanes, "config_from_pr": config_from_pr, "base": base}
    report = admin.rerun(
        invocation.context, chosen_scene(invocation, choice), wishes, failed=failed
    )
    _conclude(invocation, report, wishes, as_json)


def _trigger_options(
    invocation: Invocation,
    /,
    executors: tuple[str, ...],
    names: tuple[str, ...],
    jobs: int,
    wait: bool,
    minutes: float,
    dry_run: bool,
) -> "TriggerOptions":
    from stacktool.ci.executors.machine import offer_of
    from stacktool.ci.trigger import TriggerOptions

    offer = offer_of(invocation.clone, executors, names, jobs)
    return TriggerOptions(offer, wait_minutes=minutes if wait else None, dry_run=dry_run)


def _conclude(
    invocation: Invocation, report: "CiReport", wishes: "TriggerOptions", as_json: bool
) -> None:
    from stacktool.cli.views.ci import show_lanes

    show_lanes(invocation.terminal, report, as_json=as_json, dry_run=wishes.dry_run)
    if wishes.wait_minutes is not None and not wishes.dry_run:
        exit_by(report)
