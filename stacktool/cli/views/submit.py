"""The result of a submit, and the plan of a dry run."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import inert
from stacktool.cli.views.plan import show_plan
from stacktool.cli.views.report import show_changes, show_notes, show_report
from stacktool.submit.report import SubmitResult


def show_submitted(
    invocation: Invocation,
    result: SubmitResult,
    *,
    as_json: bool,
    short: bool,
    more_json: Mapping[str, object] | None = None,
) -> None:
    terminal, report = invocation.terminal, result.report
    if not report.changes:
        nothing = f"Nothing to submit: HEAD has no commits that {result.trunk} lacks."
        report = replace(report, notes=(nothing, *report.notes))
    plan = list(dict.fromkeys(invocation.context.plan))
    if as_json:
        dropped = [asdict(summary) for summary in result.dropped]
        more = {
            "trunk": result.trunk,
            "dropped": dropped,
            "plan": plan if terminal.dry_run else None,
        }
        show_report(terminal, report, as_json=True, more_json={**more, **(more_json or {})})
        return
    if short:
        for entry in report.changes:
            if entry.change.url and entry.action != "skipped":
                terminal.show(inert(entry.change.url))
    else:
        show_changes(terminal, report)
        show_plan(terminal, plan)
    show_notes(terminal, report)
