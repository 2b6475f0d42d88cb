"""Holding the open backports of whatever some new trunk commits revert, whoever wrote those."""

from collections.abc import Iterable

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.github.pull_loader import PullKey, PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.reverts.relation import read_relation
from stacktool.plan.apply import Step
from stacktool.plan.notify import hold_backports


def hold_backports_of_reverted(
    context: Context, loader: PullLoader, trunk: Trunk, commits: Iterable[Commit]
) -> list[Step]:
    if not (reverts := [commit.oid for commit in commits if read_relation(commit.message)]):
        return []
    from stacktool.changes.history.ledger import Ledger, consult

    def reverted_pulls(ledger: Ledger) -> dict[int, str]:
        return {
            timeline.pr: revert
            for revert in reverts
            for timeline in map(ledger.of_commit, ledger.reverted_by(revert))
            if timeline and timeline.pr and any(r.commit == revert for r in timeline.in_force)
        }

    reverted = consult(context, trunk, reverted_pulls)
    loader.ask([PullKey(number) for number in reverted])
    return [
        step
        for number, revert in reverted.items()
        if (original := loader.pulls[number])
        for step in hold_backports(context, loader, original, revert)
    ]
