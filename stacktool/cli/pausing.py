"""`--continue` and `--abort`, which every command that can pause takes."""

from collections.abc import Callable
from typing import TypeVar

import click
from click.core import ParameterSource

from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError

F = TypeVar("F", bound=Callable[..., object])

_GO_WITH_BOTH = ("dry_run", "as_json", "debug")


def continue_and_abort(command: F) -> F:
    abort = click.option("--abort", is_flag=True, help="Give it up, and put the files back.")
    about = "Go on after a conflict, or after your edits."
    return click.option("--continue", "resumes", is_flag=True, help=about)(abort(command))


edit = click.option(
    "--edit", is_flag=True, help="Put it in the working tree to adjust, conflicts and all."
)


def check_apart(one: str, has_one: bool, other: str, has_other: bool, hint: str) -> None:
    if has_one and has_other:
        raise UsageError(f"{one} and {other} do not go together.", hint)


def check_alone(*, abort: bool, ignored: tuple[str, ...] = ()) -> None:
    """Every other choice was made when the command began."""
    name, flag = ("abort", "--abort") if abort else ("resumes", "--continue")
    context = click.get_current_context()
    for parameter in context.command.params:
        is_given = context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE
        is_stray = is_given and parameter.name not in (name, *_GO_WITH_BOTH, *ignored)
        spelling = parameter.opts[-1] if parameter.opts[-1].startswith("-") else "a TARGET"
        hint = f"Run `stacktool {context.command.name} {flag}`."
        check_apart(flag, True, spelling, is_stray, hint)


def abort_rewrite(invocation: Invocation, command: str, *, as_json: bool) -> None:
    """`--abort` for rebase, pull and cherry-pick."""
    from stacktool.changes.summary import Report
    from stacktool.cli.views.report import show_report
    from stacktool.rewrite.pause import abort

    report = Report((), (abort(invocation.context, command),))
    show_report(invocation.terminal, report, as_json=as_json)


def end_edit(invocation: Invocation, command: str, *, abort: bool, as_json: bool) -> None:
    """`--continue` or `--abort` for revert, reland and backport."""
    check_alone(abort=abort)
    from stacktool.cli.views.revert import show_outcome
    from stacktool.revert.on_head import continue_edit
    from stacktool.revert.outcome import RevertOutcome
    from stacktool.rewrite import pause

    if abort:
        outcome = RevertOutcome(notes=(pause.abort(invocation.context, command),))
    else:
        outcome = continue_edit(invocation.context, command)
    show_outcome(invocation.terminal, outcome, as_json=as_json)
