"""Taking a PR out of GitHub's merge queue."""

from dataclasses import dataclass

from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.plan.apply import Applier, Step


@dataclass(frozen=True)
class Dequeue(Step):
    """Remove a PR from the merge queue."""

    pull: PullRequest

    def apply(self, applier: Applier, repository: Repository) -> None:
        applier.context.github.merges.dequeue(repository.id, self.pull)


def dequeue(context: Context, repository: Repository, number: int) -> bool:
    """False if it was not in the queue."""
    if is_queued := context.github.is_queued(repository.id, number):
        pulls = context.github.pulls(repository.id, [number])
        Applier(context, "land").apply(repository, [Dequeue(pull) for pull in pulls])
    return is_queued
