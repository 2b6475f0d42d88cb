"""What the `ci` commands share: the options that choose changes and lanes, and the exit status."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation

if TYPE_CHECKING:
    from stacktool.ci.report.summary import CiReport
    from stacktool.ci.select.test_plan import TestPlan

Callback = TypeVar("Callback", bound=Callable[..., None])

local_option = click.option(
    "--local", is_flag=True, help="Use no network: take HEAD, under your own .stacktool.toml."
)


def combined(*decorators: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    def decorate(command: Callback) -> Callback:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def target_options(command: Callback) -> Callback:
    return combined(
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


def chosen_plan(
    invocation: Invocation, selection: dict[str, Any], *, as_local: bool = False
) -> "TestPlan":
    from stacktool.ci.select.targets import find_test_plan

    return find_test_plan(invocation.context, **selection, as_local=as_local)


def plan_unless_offline(
    invocation: Invocation, local: bool, selection: dict[str, Any]
) -> "TestPlan | None":
    """None if the command is to use HEAD and the checkout's own configuration."""
    from stacktool.ci.select.targets import why_offline

    target, context = selection["target"], invocation.context
    is_head = target in (None, "HEAD") and not (selection["base"] or selection["config_from_pr"])
    if local and not is_head:
        raise click.UsageError(
            "--local tests HEAD: it takes no TARGET, --base or --config-from-pr."
        )
    if local:
        return None
    if is_head and (why := why_offline(context)):
        invocation.terminal.note(f"{why} So this is HEAD, under the checkout's own configuration.")
        return None
    return chosen_plan(invocation, selection, as_local=True)


def exit_with_result(report: "CiReport") -> None:
    """After waiting: 1 if a lane failed, and 5 if jobs are still under way."""
    click.get_current_context().exit(1 if report.has_failure else 5 * report.is_under_way)
