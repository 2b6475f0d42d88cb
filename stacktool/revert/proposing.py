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
from stacktool.github.reads import PullLoader
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import NewPull, PullRequest, Repository
from stacktool.model.pulls.text_merge import PullText
from stacktool.model.reverts.note import RevertNote, resealed
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled


class PullToOpen(NamedTuple):
    commit: Commit  # the top one, if there are several
    parent_tree: str  # of the lowest
    branch: str  # gets a number after it if a PR from there has been closed
    lower: tuple[Commit, ...] = ()  # bottom first
    joint_seal: str | None = None  # of all their diffs together, if there are several

    @property
    def text(self) -> PullText:
        """It lands as one commit, so the text declares all that the commits do."""
        top = PullText.of_message(self.commit.message)
        others = (f"## {c.message.title}\n\n{c.message.description}" for c in self.lower[::-1])
        text = "\n\n".join([top.description, *others])
        text = resealed(text, self.joint_seal) if self.joint_seal else text
        return PullText(top.title, text).cut_to_fit()


class Opened(NamedTuple):
    commit: Commit  # the branch's tip, which an earlier run may have pushed
    branch: str
    base: str
    pull: PullRequest | None  # None only in a dry run
    is_new: bool
    is_as_built: bool  # whether the branch holds the proposal's change and nothing else

    @property
    def action(self) -> str:
        return "created" if self.is_new else "unchanged"

    def summary(self, *, dry_run: bool) -> Summary:
        number, url = (self.pull.number, self.pull.url) if self.pull else (None, None)
        commit = None if dry_run and self.is_new else self.commit.oid
        title = self.pull.title if self.pull else self.commit.message.title
        return Summary(commit, title, number, url, self.branch, self.base, None)


def writable_trunk(context: Context, base: str | None, *, dry_run: bool) -> Trunk:
    """As it is on GitHub now."""

    def look() -> Trunk:
        loader = context.github.loader(context.remote.repo)
        trunk = find_trunk(context, base, loader)
        check_can_push(loader.repository, "Ask someone with write access to run this command.")
        if not dry_run:
            context.clone.remember_refs({context.tracking_ref(trunk.name): trunk.tip})
        return trunk

    return until_settled(context, look)


def open_pull(
    context: Context, trunk: Trunk, proposal: PullToOpen, *, verify: bool, dry_run: bool
) -> Opened:
    """The caller holds the lock."""
    try:
        return until_settled(context, _Opening(context, trunk, proposal, verify, dry_run).run)
    except _OutdatedError:
        raise UnsettledError(f"{trunk.name} has just moved.") from None


class _OutdatedError(Exception):
    """Another round here would not help: the proposal must be built again."""


class _Opening:
    """What must be remembered from one round to the next."""

    def __init__(
        self, context: Context, trunk: Trunk, proposal: PullToOpen, verify: bool, dry_run: bool
    ) -> None:
        self._context = context
        self._trunk = trunk
        self._proposal = proposal
        self._hook_is_due = verify
        self._dry_run = dry_run
        self._is_new = False

    def run(self) -> Opened:
        context, text = self._context, self._proposal.text
        loader = context.github.loader(context.remote.repo)
        loader.ask(branches=[self._proposal.branch])
        repository, found = loader.repository, self._look(loader)
        if self._dry_run or (found.pull and not found.pull.is_open):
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
        context.clone.remember_refs({context.tracking_ref(found.branch): found.commit.oid})
        return found._replace(pull=found.pull or self._read_back(repository, found))

    def _look(self, loader: PullLoader) -> Opened:
        proposal, trunk, clone = self._proposal, self._trunk.name, self._context.clone
        branch, pull = self._free_branch(loader.repository, proposal.branch)
        follows_another = pull is None and branch != proposal.branch
        loader.ask(branches=[branch, trunk] if follows_another else [branch])
        # The earlier PR may have been closed by landing, since we looked at the trunk.
        if follows_another and loader.tips[trunk] != self._trunk.tip:
            raise _OutdatedError
        self._is_new |= pull is None
        if (tip := loader.tips[branch]) is None:
            return Opened(proposal.commit, branch, trunk, pull, self._is_new, is_as_built=True)
        if not objects.present(clone, [tip]):
            self._context.transport.fetch([tip])
        commit = objects.read_commit(clone, tip)
        if pull is None and _purpose(commit) != _purpose(proposal.commit):
            raise RefusedError(
                f"The branch {branch} is in the way: it is at {commit.label}, "
                f"by {commit.author_name}.",
                "Open a PR from it, or delete it, then run the same command again.",
            )
        base = pull.base if pull else trunk
        is_as_built = base == trunk and self._is_as_built(commit)
        return Opened(commit, branch, base, pull, self._is_new, is_as_built)

    def _free_branch(self, repository: Repository, stem: str) -> tuple[str, PullRequest | None]:
        """A closed PR was somebody's decision, so it is left as it is."""
        for attempt in count(1):
            branch = stem if attempt == 1 else f"{stem}-{attempt}"
            pulls = self._context.github.pulls_from(repository.id, branch)
            pull = next((p for p in pulls if p.is_open or self._is_for_same_comment(p)), None)
            if pull or not pulls:
                return branch, pull
        raise AssertionError

    def _is_for_same_comment(self, pull: PullRequest) -> bool:
        """One comment gets one PR, even if that was closed before the bot could answer."""
        note = RevertNote.of(self._proposal.commit.message)
        asking = note.asking if note else None
        return asking is not None and str(asking) in pull.raw_body.splitlines()

    def _is_as_built(self, commit: Commit) -> bool:
        clone, proposal = self._context.clone, self._proposal
        if (fork := history.merge_base(clone, self._trunk.tip, commit.oid)) is None:
            return False
        start = objects.read_commit(clone, fork).tree
        versions = (proposal.parent_tree, proposal.commit.tree), (start, commit.tree)
        return bool(diffs.same_changes(clone, {commit.oid: versions}))

    def _read_back(self, repository: Repository, opened: Opened) -> PullRequest:
        for pull in self._context.github.pulls_from(repository.id, opened.branch):
            return pull
        raise UnsettledError(f"GitHub does not show the PR from {opened.branch} yet.")


def _purpose(commit: Commit) -> object:
    note = RevertNote.of(commit.message)
    return note and (note.action, note.commit, note.onto, note.scope and note.scope.hunks)
