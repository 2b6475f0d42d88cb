"""`close`: close one pull request. Its branches stay, so that it can be reopened."""

from stacktool.changes.pull_of_target import find_pull
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.targets import parse_target
from stacktool.context import Context
from stacktool.plan import steps
from stacktool.plan.apply import Applier
from stacktool.plan.retry import until_settled
from stacktool.state.lock import clone_lock


def close(context: Context, words: str) -> Report:
    target = parse_target(context, words)
    was_open = False

    def attempt() -> Report:
        nonlocal was_open
        repository, pull = find_pull(context, target)
        was_open |= pull.is_open
        if pull.is_open:
            Applier(context, "close").apply(repository, [steps.ClosePulls((pull,))])
        if was_open:
            return Report((ReportRow(Summary.of_pull(pull), "closed"),))
        return Report((ReportRow(Summary.of_pull(pull), "unchanged", f"already {pull.state}"),))

    with clone_lock(context, "close", while_paused=True):
        return until_settled(context, attempt)
