"""The steps of a dry run, in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from stacktool.cli.terminal import Terminal
from stacktool.cli.views.fitting import hanging
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.words import listed
from stacktool.plan import steps


def plan_lines(plan: Iterable[steps.Step]) -> list[str]:
    return list(dict.fromkeys(line for step in plan for line in _describe(step)))


def show_plan(terminal: Terminal, lines: Sequence[str]) -> None:
    if lines:
        drawn = (f"  {hanging(line, 4, terminal.width)}" for line in lines)
        terminal.show_lines(["", "Plan:", *drawn])


def _describe(step: steps.Step) -> Iterator[str]:
    match step:
        case steps.MoveHead(head):
            yield f"rewrite the trailers of the commits on {head.branch or 'HEAD'}"
        case steps.Push(groups):
            for group in groups:
                verb = "push" if group[0].new else "delete"
                yield f"{verb} {', '.join(u.branch for u in group if u.old != u.new)}"
        case steps.CreatePulls(pulls):
            for pull in pulls:
                yield f"open a {'draft ' * pull.draft}PR from {pull.head}: {pull.title}"
            if any(Slot.of_head(pull.head) for pull in pulls):
                yield "link the new PRs to their commits, and list them in each PR of the stack"
        case steps.EditPulls(intents):
            yield f"edit the text of {listed(f'#{number}' for number in intents)}"
        case steps.EditRevision(number):
            yield f"edit the text of #{number}"
        case steps.AddComment(pull):
            yield f"comment on #{pull.number}"
        case steps.WriteComments(added, edited, deleted):
            touched = [p for p, _ in added] + [p for p, _, _ in edited] + [p for p, _ in deleted]
            yield f"update the stack comment on {_numbers(tuple(dict.fromkeys(touched)))}"
        case steps.PostOnce(remarks) | steps.KeepCurrent(remarks):
            yield f"comment on {_numbers(tuple(remark.pull for remark in remarks))}"
        case steps.PostStatuses(statuses):
            yield from (f"post {status.context} on {commit[:10]}" for commit, status in statuses)
        case steps.Retarget(pull, base):
            yield f"point #{pull.number} at {base}"
        case steps.UpdateBranch(pull):
            yield f"have GitHub bring #{pull.number} up to date"
        case steps.MergePull(merge):
            yield f"have GitHub {'queue' if merge.by_queue else 'squash'} #{merge.pull.number}"
        case steps.RequestReviews(number, names):
            yield f"ask {listed(names)} to review #{number}"
        case steps.AddLabels(number, labels):
            yield f"label #{number} {listed(labels)}"
        case steps.RemoveLabel(number, label):
            yield f"take the label {label} off #{number}"
        case steps.ReopenPulls(pulls):
            yield f"reopen {_numbers(pulls)}"
        case steps.ClosePulls(pulls):
            yield f"close {_numbers(pulls)}"
        case steps.MarkReady(pulls):
            yield f"mark {_numbers(pulls)} as ready for review"
        case steps.BeginAttempts() | steps.SettleAttempts() | steps.AwaitHeads():
            pass
        case _:
            assert_never(step)


def _numbers(pulls: tuple[PullRequest, ...]) -> str:
    return listed(f"#{pull.number}" for pull in pulls)
