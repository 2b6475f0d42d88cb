"""Opening a pull request for commits that are on no local branch.

A branch is named after what it does, so that a rerun, or a colleague with the same idea, finds it.
"""

from itertools import count
from typing import NamedTuple

from stacktool.changes.access import check_can_push
from stacktool.changes.local_stack import Trunk
from stacktool.changes.summary import Summary
from stacktool.changes.trunk import find_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError, UnsettledError
from stacktool.git import diffs, history, hooks, objects
from stacktool.git.transport import RefUpdate
from stacktool.github.pull_loader import PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import NewPull, PullRequest, Repository
from stacktool.model.pulls.text_merge import PullText
from stacktool.model.reverts.note import RevertNote, resealed
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled


class PullToOpen(NamedTuple):
    """Commits that need a PR, and the name for its branch."""

    commit: Commit  # the top one, if there are several
    parent_tree: str  # of the lowest
    branch: str  # gets a number after it if a PR from there has been closed
    lower: tuple[Commit, ...] = ()  # bottom first
    joint_seal: str | None = None  # of all their diffs together, if there are several

    @property
    def text(self) -> PullText:
        """The PR lands as one commit, so its text includes every commit's message."""
        top = PullText.of_message(self.commit.message)
        others = (f"## {c.message.title}\n\n{c.message.description}" for c in self.lower[::-1])
        text = "\n\n".join([top.description, *others])
        text = resealed(text, self.joint_seal) if self.joint_seal else text
        return PullText(top.title, text).cut_to_fit()


class OpenedPull(NamedTuple):
    """A PR that this run opened, or found open."""

    commit: Commit  # the branch's tip, which an earlier run may have pushed
    branch: str
    base: str
    pull: PullRequest | None  # None only in a dry run
    is_new: bool
    is_as_built: bool  # whether the branch holds the change that we built and nothing else

    @property
    def action(self) -> str:
        return "created" if self.is_new else "unchanged"

    @property
    def summary(self) -> Summary:
        number, url = (self.pull.number, self.pull.url) if self.pull else (None, None)
        commit = self.commit.oid if self.pull else None
        title = self.pull.title if self.pull else self.commit.message.title
        return Summary(commit, title, number, url, self.branch, self.base, None)


def writable_trunk(context: Context, base: str | None) -> Trunk:
    """The trunk as GitHub has it now. Refuses if the user cannot push."""

    def look() -> Trunk:
        loader = context.github.loader(context.remote.repo)
        trunk = find_trunk(context, base, loader)
        check_can_push(loader.repository, "Ask someone with write access to run this command.")
        if not context.dry_run:
            context.clone.remember_refs({context.tracking_ref(trunk.name): trunk.tip})
        return trunk

    return until_settled(context, look)


def open_pull(context: Context, trunk: Trunk, to_open: PullToOpen, *, verify: bool) -> OpenedPull:
    """Push the branch and open its PR, unless that is done. The caller holds the lock."""
    try:
        return until_settled(context, _PullOpener(context, trunk, to_open, verify).run)
    except _OutdatedError:
        raise UnsettledError(f"{trunk.name} has just moved.") from None


class _OutdatedError(Exception):
    """The trunk has moved, so the commits must be built again."""


class _PullOpener:
    """Opens one PR. `run` is repeated if a write loses its answer."""

    def __init__(self, context: Context, trunk: Trunk, to_open: PullToOpen, verify: bool) -> None:
        self._context = context
        self._trunk = trunk
        self._to_open = to_open
        self._hook_is_due = verify and not context.dry_run
        self._is_new = False

    def run(self) -> OpenedPull:
        context, text = self._context, self._to_open.text
        loader = context.github.loader(context.remote.repo)
        loader.ask(branches=[self._to_open.branch])
        repository, found = loader.repository, self._look(loader)
        if found.pull and not found.pull.is_open:
            return found
        plan: list[Step] = []
        if not loader.tips[found.branch]:
            update = RefUpdate(found.branch, None, found.commit.oid)
            if self._hook_is_due:
                self._hook_is_due = False
                hooks.run_pre_push(context.clone, context.remote, [update], context.progress.relay)
            plan.append(steps.Push(((update,),)))
        if found.pull is None:
            new = NewPull(found.branch, found.base, text.title, text.description, draft=False)
            plan.append(steps.CreatePulls((new,)))
        Applier(context, "revert").apply(repository, plan)
        if context.dry_run:
            return found
        context.clone.remember_refs({context.tracking_ref(found.branch): found.commit.oid})
        return found._replace(pull=found.pull or self._read_back(repository, found))

    def _look(self, loader: PullLoader) -> OpenedPull:
        to_open, trunk, clone = self._to_open, self._trunk.name, self._context.clone
        branch, pull = self._free_branch(loader.repository, to_open.branch)
        follows_another = pull is None and branch != to_open.branch
        loader.ask(branches=[branch, trunk] if follows_another else [branch])
        # The earlier PR may have been closed by landing, since we looked at the trunk.
        if follows_another and loader.tips[trunk] != self._trunk.tip:
            raise _OutdatedError
        self._is_new |= pull is None
        if (tip := loader.tips[branch]) is None:
            return OpenedPull(to_open.commit, branch, trunk, pull, self._is_new, is_as_built=True)
        if not objects.present(clone, [tip]):
            self._context.transport.fetch([tip])
        commit = objects.read_commit(clone, tip)
        if pull is None and _purpose(commit) != _purpose(to_open.commit):
            raise RefusedError(
                f"The branch {branch} is in the way: it is at {commit.label}, "
                f"by {commit.author_name}.",
                "Open a PR from it, or delete it, then run the same command again.",
            )
        base = pull.base if pull else trunk
        is_as_built = base == trunk and self._is_as_built(commit)
        return OpenedPull(commit, branch, base, pull, self._is_new, is_as_built)

    def _free_branch(self, repository: Repository, stem: str) -> tuple[str, PullRequest | None]:
        """The first numbered branch with an open PR or none. A closed PR is not reopened."""
        for attempt in count(1):
            branch = stem if attempt == 1 else f"{stem}-{attempt}"
            pulls = self._context.github.pulls_from(repository.id, branch)
            pull = next((p for p in pulls if p.is_open or self._is_for_same_comment(p)), None)
            if pull or not pulls:
                return branch, pull
        raise AssertionError

    def _is_for_same_comment(self, pull: PullRequest) -> bool:
        """One comment gets one PR, even if that was closed before the bot could answer."""
        note = RevertNote.of(self._to_open.commit.message)
        asking = note.asking if note else None
        return asking is not None and str(asking) in pull.raw_body.splitlines()

    def _is_as_built(self, commit: Commit) -> bool:
        clone, to_open = self._context.clone, self._to_open
        if (fork := history.merge_base(clone, self._trunk.tip, commit.oid)) is None:
            return False
        start = objects.read_commit(clone, fork).tree
        versions = (to_open.parent_tree, to_open.commit.tree), (start, commit.tree)
        return bool(diffs.same_diffs(clone, self._trunk.tip, {commit.oid: versions}))

    def _read_back(self, repository: Repository, opened: OpenedPull) -> PullRequest:
        for pull in self._context.github.pulls_from(repository.id, opened.branch):
            return pull
        raise UnsettledError(f"GitHub does not show the PR from {opened.branch} yet.")


def _purpose(commit: Commit) -> object:
    note = RevertNote.of(commit.message)
    return note and (note.action, note.commit, note.onto, note.scope and note.scope.hunks)
