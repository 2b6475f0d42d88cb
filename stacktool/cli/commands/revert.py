import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError
from stacktool.revert import flags
from stacktool.revert.request import HunkSelection, RevertRequest


@click.command()
@click.argument("target", required=False)
@flags.reason_options
@flags.selection_options
@click.option("-i", "--interactive", is_flag=True, help="Pick hunk by hunk.")
@flags.platform_options
@flags.with_dependents
@click.option("--here", is_flag=True, help="Commit on HEAD though it has unlanded commits.")
@click.option("--submit", is_flag=True, help="Open a PR on the trunk's tip, and leave HEAD alone.")
@click.option("--land", is_flag=True, help="Put it on the trunk, and leave HEAD alone.")
@click.option("--wait", is_flag=True, help="With --land, wait for the checks or review it needs.")
@options.timeout
@click.option("--force", is_flag=True, help="With --land, skip the checks. Needs --reason.")
@click.option("--reason", "excuse", metavar="TEXT", help="Why the checks are skipped.")
@click.option("--no-verify", is_flag=True, help="Skip the pre-push hook when opening a PR.")
@pausing.edit
@pausing.continue_and_abort
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def revert(
    invocation: Invocation,
    target: str | None,
    reason: str | None,
    category: str | None,
    paths: tuple[str, ...],
    excluded: tuple[str, ...],
    hunks: tuple[str, ...],
    list_hunks: bool,
    interactive: bool,
    keep_on: str | None,
    only_on: str | None,
    guard: str | None,
    condition: str | None,
    with_dependents: bool,
    here: bool,
    submit: bool,
    land: bool,
    wait: bool,
    minutes: float,
    force: bool,
    excuse: str | None,
    no_verify: bool,
    edit: bool,
    resumes: bool,
    abort: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Take back a landed change, or a part of it.

    TARGET is a revision such as D123, a PR's number or URL, or a commit. The
    revert becomes a commit on HEAD, with no need for a network.

    \b
      stacktool revert D123 -m 'NaN on H100' -c nosignal
      stacktool revert D123 -m 'NaN on H100' --path '*.cu' --keep-on rocm
    """
    if resumes or abort:
        pausing.end_edit(invocation, "revert", abort=abort, as_json=as_json)
        return
    if target is None:
        raise UsageError("Say what to revert.", "For example: `stacktool revert D123 -m REASON`")
    from stacktool.cli.views import revert as view

    # Once it is on the trunk, it is too late for a note about a mistyped --exclude.
    terminal, selection = invocation.terminal, HunkSelection(paths, excluded, hunks, is_strict=land)
    if list_hunks:
        from stacktool.cli.views.revert_hunks import show_hunks
        from stacktool.revert import workflow

        show_hunks(
            terminal,
            workflow.list_hunks(invocation.context, target, selection, base),
            as_json=as_json,
        )
        return
    reason = flags.checked_reason(reason)
    force_reason = options.force_reason(force, excuse)
    if (wait or force) and not land:
        raise UsageError("--wait and --force go with --land.", "Add --land, or leave them out.")
    pausing.check_apart(
        "--submit", submit, "--land", land, "--land opens a PR itself if it needs one."
    )
    flag, is_remote = "--land" if land else "--submit", land or submit
    pausing.check_apart(
        flag, is_remote, "--here", here, "Drop --here to build it on the trunk's tip."
    )
    by_hand = "An edited revert needs review. Edit it on HEAD, then run `stacktool submit`."
    pausing.check_apart(flag, is_remote, "--edit", edit, by_hand)
    platform = flags.checked_platform(keep_on, only_on, guard, condition)
    request = RevertRequest(target, reason, category, selection, platform, with_dependents, edit)
    choose = None
    if interactive:
        from stacktool.cli.views.revert_hunks import chooser

        choose = chooser(terminal)
    if land:
        invocation.start_finding_token()
        from stacktool.cli.views.land import reporting_stops
        from stacktool.land.options import LandOptions
        from stacktool.revert.landing import revert_on_trunk

        land_options = LandOptions(base, wait, minutes, force_reason=force_reason)
        with reporting_stops():
            outcome = revert_on_trunk(
                invocation.context, request, land_options, verify=not no_verify, choose=choose
            )
    elif submit:
        invocation.start_finding_token()
        from stacktool.revert.by_pull import revert_by_pull

        outcome = revert_by_pull(
            invocation.context, request, base, verify=not no_verify, choose=choose
        )
    else:
        from stacktool.revert.workflow import revert_on_head

        outcome = revert_on_head(invocation.context, request, base, here=here, choose=choose)
    view.show_outcome(terminal, outcome, as_json=as_json)
