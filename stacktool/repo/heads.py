"""Waiting for GitHub to notice a push, which it does some seconds later."""

from collections.abc import Mapping

from stacktool.errors import UnsettledError
from stacktool.model.pull import Repository
from stacktool.repo.context import Context

_PAUSES = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


def await_heads(context: Context, repository: Repository, heads: Mapping[int, str]) -> None:
    lagging = list(heads)
    for pause in _PAUSES:
        context.clock.sleep(pause)
        pulls = context.github.pulls(repository.id, lagging)
        if not (lagging := [pull.number for pull in pulls if pull.head_oid != heads[pull.number]]):
            return
    raise UnsettledError(f"GitHub does not show the newest head of #{lagging[0]} yet.")
