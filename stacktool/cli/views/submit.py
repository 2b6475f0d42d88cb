"""The result of a submit, and the plan of a dry run."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import assert_never

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.report import show_changes, show_notes, show_report
from stacktool.model.pull import PullRequest
from stacktool.model.words import listed
from stacktool.repo import steps
from stacktool.stack.submit.workflow import Submitted


def show_submitted(
    terminal: Terminal, result: Submitted, *, as_json: bool, short: bool, dry_run: bool
) -> None:
    report = result.report
    if not report.changes:
        nothing = f"Nothing to submit: HEAD has no commits that {result.trunk} lacks."
        report = replace(report, notes=(nothing, *report.notes))
    plan = list(dict.fromkeys(line for step in result.planned for line in _describe(step)))
    plan += result.planned_elsewhere
    if as_json:
        dropped = [asdict(summary) for summary in result.dropped]
        more = {"trunk": result.trunk, "dropped": dropped, "plan": plan if dry_run else None}
        show_report(terminal, report, as_json=True, dry_run=dry_run, more_json=more)
        return
    if short:
        for entry in report.changes:
            if entry.change.url and entry.action != "skipped":
                terminal.show(inert(entry.change.url))
    else:
        show_changes(terminal, report)
        if plan:
            terminal.show("\nPlan:" + "".join(f"\n  {inert(line)}" for line in plan))
    show_notes(terminal, report, dry_run)


def _describe(step: steps.Step) -> Iterator[str]:
    match step:
        case steps.MoveHead(head):
            yield f"rewrite the trailers of the commits on {head.branch or 'HEAD'}"
        case steps.Push(groups):
            for group in groups:
                verb = "push" if group[0].new else "delete"
                yield f"{verb} {', '.join(update.branch for update in group)}"
        case steps.CreatePulls(pulls):
            for pull in pulls:
                yield f"open a {'draft ' * pull.draft}PR from {pull.head}: {pull.title}"
            yield "link the new PRs to their commits, and list them in each PR of the stack"
        case steps.EditPulls(intents):
            yield f"edit the text of {listed(f'#{number}' for number in intents)}"
        case steps.EditRevision(number):
            yield f"edit the text of #{number}"
        case steps.AddComment(pull):
            yield f"comment on #{pull.number}"
        case steps.RequestReviews(number, names):
            yield f"ask {listed(names)} to review #{number}"
        case steps.AddLabels(number, labels):
            yield f"label #{number} {listed(labels)}"
        case steps.ReopenPulls(pulls):
            yield f"reopen {_numbers(pulls)}"
        case steps.ClosePulls(pulls):
            yield f"close {_numbers(pulls)}"
        case steps.MarkReady(pulls):
            yield f"mark {_numbers(pulls)} as ready for review"
        case steps.BeginAttempts() | steps.SettleAttempts():
            pass
        case _:
            assert_never(step)


def _numbers(pulls: tuple[PullRequest, ...]) -> str:
    return listed(f"#{pull.number}" for pull in pulls)
