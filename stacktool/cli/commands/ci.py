from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation

if TYPE_CHECKING:
    from stacktool.ci.report import CiReport
    from stacktool.ci.scenes import Scene
    from stacktool.ci.trigger import TriggerOptions

Command = TypeVar("Command", bound=Callable[..., None])

_EXECUTORS = ("local", "actions", "slurm")


def _all(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _choosing(command: Command) -> Command:
    return _all(
        click.argument("target", required=False),
        click.option(
            "-l",
            "--lane",
            "lanes",
            metavar="LANE",
            multiple=True,
            help="Only this lane, even if no change needs it. Repeatable.",
        ),
        click.option(
            "--config-from-pr",
            is_flag=True,
            help="Try the PR's own lanes. The results do not count for landing.",
        ),
        options.base,
    )(command)


def _offering(command: Command) -> Command:
    return _all(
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
            type=click.IntRange(1, 256),
            metavar="N",
            default=4,
            show_default=True,
            help="How many jobs to run at a time on this machine.",
        ),
    )(command)


def _starting(command: Command) -> Command:
    return _all(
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


@click.group()
def ci() -> None:
    """Test a stack on GPUs and TPUs, running nothing twice.

    Lanes are declared in .stacktool.toml on the trunk. A TARGET means that
    change and the open ones below it; without one, the current stack.
    """


@ci.command()
@_choosing
@options.local
@options.as_json
@options.pass_invocation
def plan(invocation: Invocation, /, local: bool, as_json: bool, **choice: Any) -> None:
    """Say which lanes each change needs, and why."""
    from stacktool.ci import trying, watching
    from stacktool.ci.machine import Offer
    from stacktool.cli.views.ci import show_lanes

    if scene := _scene_unless_offline(invocation, local, choice):
        report = watching.plan(invocation.context, scene)
    else:
        report = trying.try_head(invocation.context, choice["lanes"], Offer(), dry_run=True)
    show_lanes(invocation.terminal, report, as_json=as_json, with_skipped=True)


@ci.command()
@_choosing
@_offering
@click.option("--report", "reports", is_flag=True, help="Put the results on GitHub.")
@click.option("--fresh", is_flag=True, help="Run even what has passed before.")
@options.local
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
    from stacktool.ci import trying
    from stacktool.cli.views.ci import show_lanes

    if reports and (fresh or local):
        instead = "Use `stacktool ci rerun`." if fresh else "Reporting needs GitHub."
        raise click.UsageError(f"--report excludes --{'fresh' if fresh else 'local'}. {instead}")
    context = invocation.context
    wishes = _trigger_options(invocation, ("local",), names, jobs, False, 0, dry_run)
    if reports:
        report = trying.run_and_report(context, _scene(invocation, choice, as_local=True), wishes)
    elif scene := _scene_unless_offline(invocation, local, choice):
        report = trying.try_scene(context, scene, wishes.offer, fresh=fresh, dry_run=dry_run)
    else:
        report = trying.try_head(context, choice["lanes"], wishes.offer, dry_run=dry_run)
    show_lanes(invocation.terminal, report, as_json=as_json, dry_run=dry_run)
    if report.has_failure and not dry_run:
        click.get_current_context().exit(1)


@ci.command()
@_choosing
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
        report = hook.trigger(invocation.context, _scene(invocation, choice), wishes)
    elif target or lanes or config_from_pr or base:
        raise click.UsageError("--all takes no TARGET, --lane, --base or --config-from-pr.")
    else:
        report = hook.trigger_all(invocation.context, wishes)
    _conclude(invocation, report, wishes, as_json)


@ci.command()
@_choosing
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
    from stacktool.ci import operating

    wishes = _trigger_options(invocation, **starting)
    choice = {"target": target, "lanes": lanes, "config_from_pr": config_from_pr, "base": base}
    report = operating.rerun(invocation.context, _scene(invocation, choice), wishes, failed=failed)
    _conclude(invocation, report, wishes, as_json)


@ci.command()
@_choosing
@click.option("--watch", is_flag=True, help="Redraw until all has ended; exit 1 on failure.")
@options.timeout
@options.as_json
@options.pass_invocation
def status(
    invocation: Invocation, /, watch: bool, minutes: float, as_json: bool, **choice: Any
) -> None:
    """Show a table of changes by lanes, and what failed."""
    from stacktool.ci import watching
    from stacktool.cli.views.ci_table import show_table

    reports = watching.watch(invocation.context, _scene(invocation, choice), minutes * watch)
    report = show_table(invocation.terminal, reports, as_json=as_json, is_live=watch)
    if watch:
        _exit_by(report)


@ci.command()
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
    from stacktool.ci import operating
    from stacktool.ci.rows import moment
    from stacktool.cli.views.ci import show_decision

    if not (words := " ".join(reason.split())[:500]):
        raise click.UsageError("--reason needs some words.")
    end, scene = _seconds(until), _trunk_scene(invocation, base)
    changed = operating.suspend(invocation.context, scene, lane, words, end, dry_run=dry_run)
    facts = {"lane": lane, "disabled": True, "reason": words, "until": moment(end)}
    said = f"{lane} is disabled until {moment(end)}: {words}"
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


@ci.command()
@click.argument("lane")
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def enable(
    invocation: Invocation, lane: str, base: str | None, dry_run: bool, as_json: bool
) -> None:
    """End a lane's suspension early."""
    from stacktool.ci import operating
    from stacktool.cli.views.ci import show_decision

    scene = _trunk_scene(invocation, base)
    changed = operating.resume(invocation.context, scene, lane, dry_run=dry_run)
    said, facts = f"{lane} is enabled.", {"lane": lane, "disabled": False}
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


@ci.command()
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
    from stacktool.ci import operating
    from stacktool.cli.views.ci import show_decision

    scene = _scene(invocation, {"target": target})
    changed = operating.approve(invocation.context, scene, commit, dry_run=dry_run)
    subject = scene.subjects[-1]
    facts = {"pr": subject.number, "commit": subject.head}
    said = f"Lanes may run on {commit} of {subject.name}: stacktool ci trigger {subject.number}"
    show_decision(invocation.terminal, said, facts, changed, as_json=as_json, dry_run=dry_run)


def _scene(invocation: Invocation, choice: dict[str, Any], *, as_local: bool = False) -> "Scene":
    from stacktool.ci.scenes import find_scene

    return find_scene(invocation.context, **choice, as_local=as_local)


def _trunk_scene(invocation: Invocation, base: str | None) -> "Scene":
    from stacktool.ci.scenes import Choice, read_scene

    return read_scene(invocation.context, Choice(base))


def _scene_unless_offline(
    invocation: Invocation, local: bool, choice: dict[str, Any]
) -> "Scene | None":
    from stacktool.ci.scenes import why_offline

    target, context = choice["target"], invocation.context
    is_head = target in (None, "HEAD") and not (choice["base"] or choice["config_from_pr"])
    if local and not is_head:
        raise click.UsageError(
            "--local tests HEAD: it takes no TARGET, --base or --config-from-pr."
        )
    if local:
        return None
    if is_head and (why := why_offline(context)):
        invocation.terminal.note(f"{why} So this is HEAD, under the checkout's own configuration.")
        return None
    return _scene(invocation, choice, as_local=True)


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
    from stacktool.ci.machine import offer_of
    from stacktool.ci.trigger import TriggerOptions

    offer = offer_of(invocation.clone, executors, names, jobs)
    return TriggerOptions(offer, wait_minutes=minutes if wait else None, dry_run=dry_run)


def _conclude(
    invocation: Invocation, report: "CiReport", wishes: "TriggerOptions", as_json: bool
) -> None:
    from stacktool.cli.views.ci import show_lanes

    show_lanes(invocation.terminal, report, as_json=as_json, dry_run=wishes.dry_run)
    if wishes.wait_minutes is not None and not wishes.dry_run:
        _exit_by(report)


def _exit_by(report: "CiReport") -> None:
    """After waiting: 5 says, as everywhere, that running it again carries on."""
    click.get_current_context().exit(1 if report.has_failure else 5 * report.is_under_way)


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
