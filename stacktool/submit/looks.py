"""The looks of one submit, and the use of the time that they spend waiting."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from stacktool.changes.stack import LoadOptions, Stack, look
from stacktool.context import Context
from stacktool.errors import UnsettledError
from stacktool.git.runner import load_gitpython
from stacktool.github.reads import PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.state.journal import Journal
from stacktool.submit.options import SubmitOptions


class Looks:
    def __init__(self, context: Context, options: SubmitOptions) -> None:
        self._context = context
        self._options = options
        self.journal = Journal(context)
        self._first: Stack | None = None
        self._last_loader: PullLoader | None = None
        self._next_loader: PullLoader | None = None

    def take_first(self) -> None:
        """Ahead of the rounds, which look again if this is lost."""
        with suppress(UnsettledError):
            self._first = self.next({})

    def next(self, opened: Mapping[Slot, PullRequest]) -> Stack:
        first, loader = self._first, self._next_loader
        self._first = self._next_loader = None
        if first:
            return first
        context, options = self._context, self._options
        scope = LoadOptions(
            options.base,
            options.fetch,
            finds_ordinary=True,
            just_opened={slot: pull.number for slot, pull in opened.items()},
            on_guess=self._expect_push,
        )
        self._last_loader = loader or context.github.loader(context.remote.repo)
        return look(context, self.journal, scope, self._last_loader)

    def learn(
        self, opened: Mapping[Slot, PullRequest], pushed: Mapping[str, str | None], trunk: str
    ) -> None:
        """GitHub has just told us about these PRs, so the next look need not ask."""
        assert self._last_loader
        self._next_loader = self._last_loader.after_opening(opened, pushed, trunk)

    def expect_opening(self) -> None:
        github, options = self._context.github, self._options.for_new_pulls()
        github.meanwhile(load_gitpython)
        if options.reviewers or options.labels:
            github.meanwhile(lambda: github.rest)

    def _expect_push(self, commits: Collection[Commit]) -> None:
        is_changed = (
            tracking.source_id != commit.tree or tracking.recorded.text not in (None, commit.digest)
            for commit in commits
            for tracking in commit.message.tracking_groups
            if tracking.is_full
        )
        if not self._options.dry_run and any(is_changed):
            self._context.github.meanwhile(load_gitpython)
