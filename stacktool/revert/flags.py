"""The options of `revert` that the command line and the bot's comments share, and their checks."""

from collections.abc import Callable
from typing import TypeVar

import click

from stacktool.errors import UsageError
from stacktool.model.reverts.note import CLASSES
from stacktool.revert.request import Platform

Command = TypeVar("Command", bound=Callable[..., object])


def reason_options(command: Command) -> Command:
    return _with(
        command,
        click.option("-m", "--message", "reason", metavar="REASON", help="Why. Required."),
        click.option(
            "-c",
            "--class",
            "category",
            type=click.Choice(CLASSES),
            metavar="CLASS",
            help=f"How it got in: {', '.join(CLASSES)}.",
        ),
    )


def selection_options(command: Command) -> Command:
    return _with(
        command,
        click.option(
            "--path", "paths", multiple=True, metavar="GLOB", help="Revert only these files."
        ),
        click.option(
            "--exclude",
            "excluded",
            multiple=True,
            metavar="GLOB",
            help="Leave these files, or FILE:N, as they are.",
        ),
        click.option(
            "--hunk",
            "hunks",
            multiple=True,
            metavar="FILE:N",
            help="Revert this hunk; N may be like 1,3-4.",
        ),
        click.option("--list-hunks", is_flag=True, help="Number the change's hunks, and stop."),
    )


def platform_options(command: Command) -> Command:
    return _with(
        command,
        click.option(
            "--keep-on", metavar="PLATFORM", help="Keep the change there, and revert it elsewhere."
        ),
        click.option(
            "--only-on", metavar="PLATFORM", help="Revert it there, and keep it elsewhere."
        ),
        click.option(
            "--guard",
            type=click.Choice(["cpp", "jinja", "python"]),
            help="The guard's syntax, if not the file's own.",
        ),
        click.option(
            "--condition", metavar="EXPR", help="What is true on the platform, in that syntax."
        ),
    )


with_dependents = click.option(
    "--with-dependents", is_flag=True, help="First revert the later changes that stand on it."
)


def checked_reason(reason: str | None) -> str:
    if not (reason and reason.strip()):
        raise UsageError("A revert needs a reason.", "Give one with -m REASON.")
    return reason


def checked_platform(
    keep_on: str | None, only_on: str | None, syntax: str | None, condition: str | None
) -> Platform | None:
    if keep_on is not None and only_on is not None:
        raise UsageError("--keep-on and --only-on do not go together.", "Give one of them.")
    name = only_on if keep_on is None else keep_on
    if name is None:
        if syntax or condition is not None:
            raise UsageError(
                "--guard and --condition describe a platform, and none is named.",
                "Add --keep-on PLATFORM or --only-on PLATFORM.",
            )
        return None
    if not (name.strip() and name.isprintable()):
        raise UsageError(f"{name!r} is not a platform.", "Name one like rocm, cuda or tpu.")
    if condition is not None and not (condition.strip() and condition.isprintable()):
        raise UsageError(
            "A condition must be one line, and not empty.", "Write it like `defined(USE_ROCM)`."
        )
    return Platform(name, keep_on is not None, syntax, condition)


def _with(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
