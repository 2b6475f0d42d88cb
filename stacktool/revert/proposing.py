"""Opening pull requests for commits that are on no local branch.

A branch is named after what it does, so that a rerun, or a colleague with the same idea, finds it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from stacktool.errors import ConflictError, RefusedError, UnsettledError
from stacktool.git import diffs, history, hooks, objects
from stacktool.git.merging import Merger
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.github.reads import Survey
from stacktool.model.commit import Commit
from stacktool.model.pull import NewPull, PullRequest, Repository
from stacktool.model.pull_text import PullText
from stacktool.model.revert_note import RevertNote
from stacktool.model.words import listed
from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.local_stack import Trunk
from stacktool.repo.trunks import find_trunk
from stacktool.stack.summary import Summary


class Proposal(NamedTuple):
    commit: Commit
    parent_tree: str
    branch: str  # gets a number after it if a PR from there has been closed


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
        survey = context.github.survey(context.remote.repo)
        trunk = find_trunk(context, base, survey)
        _check_can_push(survey.repository)
        if not dry_run:
            context.clone.remember_refs({context.tracking_ref(trunk.name): trunk.tip})
        return trunk

    return until_settled(context, look)


def _check_can_push(repository: Repository) -> None:
    if not repository.viewer_can_push or repository.is_archived:
        raise RefusedError(
            f"{repository.viewer} cannot push to {repository.id.slug}.",
            "Ask someone with write access to run this command.",
        )


def open_pulls(
    context: Context,
    trunk: Trunk,
    proposals: Sequence[Proposal],
    *,
    verify: bool = True,
    dry_run: bool = False,
) -> list[Opened]:
    """One for each, bottom first, and each into the branch below it. The caller holds the lock."""
    return until_settled(context, _Opening(context, trunk, proposals, verify, dry_run).run)


class _Opening:
    """What must be remembered from one round to the next."""

    def __init__(
        self,
        context: Context,
        trunk: Trunk,
        proposals: Sequence[Proposal],
        verify: bool,
        dry_run: bool,
    ) -> None:
        self._context = context
        self._trunk = trunk
        self._proposals = proposals
        self._hook_is_due = verify
        self._dry_run = dry_run
        self._new: set[str] = set()

    def run(self) -> list[Opened]:
        context = self._context
        survey = context.github.survey(context.remote.repo)
        survey.ask(branches=[proposal.branch for proposal in self._proposals])
        repository = survey.repository
        found: list[Opened] = []
        for proposal in self._proposals:
            found.append(self._look(survey, proposal, found[-1] if found else None))
        if self._dry_run:
            return found
        updates = [
            RefUpdate(o.branch, None, o.commit.oid) for o in found if not survey.tips[o.branch]
        ]
        new_pulls = tuple(_new_pull(each) for each in found if each.pull is None)
        plan: list[steps.Step] = [steps.Push(tuple((u,) for u in updates))] if updates else []
        plan += [steps.CreatePulls(new_pulls)] if new_pulls else []
        self._run_hook(updates)
        Applier(context, Journal(context), "revert").apply(repository, plan)
        context.clone.remember_refs({context.tracking_ref(o.branch): o.commit.oid for o in found})
        return [
            each._replace(pull=each.pull or self._read_back(repository, each)) for each in found
        ]

    def _look(self, survey: Survey, proposal: Proposal, below: Opened | None) -> Opened:
        branch, pull = self._free_branch(survey.repository, proposal.branch)
        survey.ask(branches=[branch])
        if pull is None:
            self._new.add(branch)
        if (tip := survey.tips[branch]) is None:
            commit = self._built_on(below.commit, proposal) if below else proposal.commit
            base = below.branch if below else self._trunk.name
            return Opened(commit, branch, base, pull, branch in self._new, is_as_built=True)
        clone = self._context.clone
        if not objects.present(clone, [tip]):
            self._context.transport.fetch([tip])
        commit = objects.read_commits(clone, [tip])[tip]
        if pull is None and _purpose(commit) != _purpose(proposal.commit):
            raise RefusedError(
                f"The branch {branch} is in the way: it is at {commit.label}, "
                f"by {commit.author_name}.",
                "Open a PR from it, or delete it, then run the same command again.",
            )
        below = below if below and commit.parents == (below.commit.oid,) else None
        base = pull.base if pull else below.branch if below else self._trunk.name
        is_as_built = self._is_as_built(commit, proposal, is_stacked=below is not None)
        return Opened(commit, branch, base, pull, branch in self._new, is_as_built)

    def _free_branch(self, repository: Repository, stem: str) -> tuple[str, PullRequest | None]:
        """A closed PR was somebody's decision, so it is left as it is."""
        for attempt in count(1):
            branch = stem if attempt == 1 else f"{stem}-{attempt}"
            pulls = self._context.github.pulls_from(repository.id, branch)
            pull = next((pull for pull in pulls if pull.is_open), None)
            if pull or not pulls:
                return branch, pull
        raise AssertionError

    def _is_as_built(self, commit: Commit, proposal: Proposal, *, is_stacked: bool) -> bool:
        clone = self._context.clone
        if len(commit.parents) != 1:
            return False
        parent = objects.read_commits(clone, commit.parents)[commit.parents[0]]
        if not (is_stacked or history.is_ancestor(clone, parent.oid, self._trunk.tip)):
            return False
        versions = (proposal.parent_tree, proposal.commit.tree), (parent.tree, commit.tree)
        return bool(diffs.same_changes(clone, {commit.oid: versions}))

    def _built_on(self, below: Commit, proposal: Proposal) -> Commit:
        """The branch below may be from an earlier run, on an older trunk."""
        commit, clone = proposal.commit, self._context.clone
        if commit.parents == (below.oid,):
            return commit
        with Merger(clone, attributes_from=self._trunk.tip) as merger:
            merged = merger.replay(proposal.parent_tree, commit.tree, below.tree)
        if merged.conflicts:
            raise ConflictError(
                f"{commit.label} does not fit on {below.label}, which was proposed earlier: "
                f"they conflict in {listed(merged.conflicts)}.",
                "Land or close that one's PR, then run the same command again.",
            )
        writer = CommitWriter(clone, rehearsal=self._dry_run)
        commit = writer.write(replace(commit, tree=merged.tree, parents=(below.oid,)))
        writer.flush()
        return commit

    def _run_hook(self, updates: Sequence[RefUpdate]) -> None:
        if not (updates and self._hook_is_due):
            return
        context, remote, self._hook_is_due = self._context, self._context.remote, False
        arguments, stdin = [remote.name, remote.push_url], hooks.pre_push_input(updates)
        try:
            hooks.run_hook(context.clone, "pre-push", arguments, context.progress.relay, stdin)
        except RefusedError as error:
            raise RefusedError(error.message, "Fix what it reports, or add --no-verify.") from error

    def _read_back(self, repository: Repository, opened: Opened) -> PullRequest:
        for pull in self._context.github.pulls_from(repository.id, opened.branch):
            return pull
        raise UnsettledError(f"GitHub does not show the PR from {opened.branch} yet.")


def _new_pull(opened: Opened) -> NewPull:
    text = PullText.of_message(opened.commit.message).cut_to_fit()
    return NewPull(opened.branch, opened.base, text.title, text.description, draft=False)


def _purpose(commit: Commit) -> object:
    note = RevertNote.of(commit.message)
    return note and (note.action, note.commit, note.onto, note.scope and note.scope.hunks)
