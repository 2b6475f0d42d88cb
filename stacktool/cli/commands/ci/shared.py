"""What the `ci` commands have in common: choosing changes and lanes, and the exit status."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation

if TYPE_CHECKING:
    from stacktool.ci.report import CiReport
    from stacktool.ci.test_plan import TestPlan

Command = TypeVar("Command", bound=Callable[..., None])

local_head = click.option(
    "--local", is_flag=True, help="Use no network: take HEAD, under your own .stacktool.toml."
)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def choosing(command: Command) -> Command:
    return together(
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


def chosen_scene(
    invocation: Invocation, choice: dict[str, Any], *, as_local: bool = False
) -> "TestPlan":
    from stacktool.ci.test_plan import find_scene

    return find_scene(invocation.context, **choice, as_local=as_local)


def scene_unless_offline(
    invocation: Invocation, local: bool, choice: dict[str, Any]
) -> "TestPlan | None":
    from stacktool.ci.test_plan import why_offline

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
    return chosen_scene(invocation, choice, as_local=True)


def exit_by(report: "CiReport") -> None:
    """After waiting: 5 says, as everywhere, that running it again carries on."""
    click.get_current_context().exit(1 if report.has_failure else 5 * report.is_under_way)
