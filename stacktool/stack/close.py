"""`close`: close one pull request. Its branches stay, so that it can be reopened."""

from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.targets import parse_target
from stacktool.stack.summary import Acted, Report, Summary


def close(context: Context, words: str, dry_run: bool) -> Report:
    target = parse_target(context, words)
    was_open = False

    def attempt() -> Report:
        nonlocal was_open
        repository, pull = find_pull(context, target)
        was_open |= pull.is_open
        if pull.is_open and not dry_run:
            Applier(context, Journal(context), "close").apply(
                repository, [steps.ClosePulls((pull,))]
            )
        if was_open:
            return Report((Acted(Summary.of_pull(pull), "closed"),))
        return Report((Acted(Summary.of_pull(pull), "unchanged", f"already {pull.state}"),))

    with clone_lock(context, "close", dry_run):
        return until_settled(context, attempt)
