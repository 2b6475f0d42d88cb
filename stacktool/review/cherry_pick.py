"""`cherry-pick`: put a pull request's commits on HEAD. In memory, unless they conflict."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.landed.find import land_states_of_commits
from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.git.untrusted import without_tracked_hooks
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.tracking import TrackingTrailers
from stacktool.review.outcome import ReviewOutcome, ReviewRow
from stacktool.review.pull_commits import (
    PullCommit,
    notes_on_age,
    ordinary_pieces,
    stacked_pieces,
)
from stacktool.review.pull_reader import PullReader
from stacktool.rewrite.pause import editing, resuming
from stacktool.rewrite.picks import Pick, Rewrite
from stacktool.rewrite.run import Rewritten, continue_rewrite, run_rewrite

_COMMAND = "cherry-pick"


def cherry_pick(context: Context, words: str, *, whole_stack: bool, fetch: bool) -> ReviewOutcome:
    context = replace(context, clone=without_tracked_hooks(context.clone))
    with editing(context, _COMMAND) as (_, paused), PullReader(context, fetch=fetch) as reader:
        if paused:
            return _outcome(continue_rewrite(context, paused))
        remote = reader.open(words)
        if remote.pull.slot:
            pieces = stacked_pieces(reader, remote, with_lower=whole_stack)
            notes = list(notes_on_age(reader, pieces))
        else:
            pulls = [*(reader.beneath(remote) if whole_stack else ()), remote]
            pieces, notes = [piece for each in pulls for piece in ordinary_pieces(reader, each)], []
        if not fetch and remote.head.oid != (
            reader.loader.tips.get(remote.pull.head) or remote.head.oid
        ):
            notes.append(
                f"#{remote.number} has moved since it was fetched; this is the old commit."
            )
        if any(len(piece.commit.parents) > 1 for piece in pieces):
            notes.append("Merge commits are left out, and with them any edits made in them.")
        rewrite = _Planner(reader, remote).plan(pieces, notes)
        return _outcome(run_rewrite(context, reader.merger(remote), rewrite))


def continue_cherry_pick(context: Context) -> ReviewOutcome:
    context = replace(context, clone=without_tracked_hooks(context.clone))
    with resuming(context, _COMMAND) as (_, paused):
        return _outcome(continue_rewrite(context, paused)) if paused else ReviewOutcome(())


def _outcome(done: Rewritten) -> ReviewOutcome:
    rows = zip(done.rows("picked", ("unchanged", "already here")), done.rewrite.picks, strict=True)
    return ReviewOutcome(
        tuple(ReviewRow(row.change, row.action, pick.version, row.reason) for row, pick in rows),
        tuple(done.notes),
    )


class _Planner:
    """Decides which of a PR's commits HEAD still needs."""

    def __init__(self, reader: PullReader, remote: RemoteChange) -> None:
        self._reader = reader
        self._context = reader.context
        self._clone = clone = reader.context.clone
        self._remote = remote
        self._head = head = clone.head()
        own = history.walk(clone, [head.oid], [remote.trunk.tip], limits.STACK_COMMITS).parents
        below = (oid for parents in own.values() for oid in parents[:1])
        self._commits = objects.read_commits(clone, [head.oid, *own, *below])
        self._local = [self._commits[oid] for oid, parents in own.items() if parents]

    def plan(self, pieces: Sequence[PullCommit], notes: Sequence[str]) -> Rewrite:
        picks, head = tuple(map(self._pick, pieces)), self._head
        may_need_more = len(pieces) == 1 and self._remote.lower_numbers
        hint = "If it needs the PRs beneath it, give up and start again with --stack."
        return Rewrite(
            _COMMAND,
            head,
            self._remote.trunk,
            head.oid,
            picks,
            tuple(notes),
            onto_name=head.branch or "HEAD",
            drops_emptied=True,
            conflict_hint=hint if may_need_more else None,
        )

    def _pick(self, piece: PullCommit) -> Pick:
        skipped = self._skip(piece)
        row = skipped or piece.row("picked")
        return Pick(
            piece.commit.oid,
            piece.trees[0],
            row.change,
            row.action,
            row.reason,
            is_left_out=skipped is not None,
            version=row.version,
        )

    def _skip(self, piece: PullCommit) -> ReviewRow | None:
        """The row for a commit to leave out. A replay would miss a copy that was edited since."""
        pull = piece.remote.pull if piece.remote else None
        if len(piece.commit.parents) > 1:
            return piece.row("skipped", "a merge")
        for commit in self._local:
            number = self._reader.number_of(commit)
            is_same_pull = pull is not None and pull.slot is not None and number == pull.number
            if not (is_same_pull or _is_copy(commit, piece.commit)):
                continue
            trees = self._commits[commit.parents[0]].tree, commit.tree
            if self._reader.is_same(self._remote, piece.trees, trees):
                return piece.row("unchanged", "already here", commit)
            if is_same_pull and piece.remote is self._remote:
                raise RefusedError(
                    f"{commit.label} is another version of #{number}, and is here already.",
                    f"Bring it up to date with `stacktool pull`, or see the PR as it is with "
                    f"`stacktool checkout {number}`.",
                )
            return piece.row("skipped", "another version is here", commit)
        is_lower = pull and not pull.is_open and piece.remote is not self._remote
        return piece.row("skipped", "landed") if is_lower and self._has_landed(piece) else None

    def _has_landed(self, piece: PullCommit) -> bool:
        """In the history of HEAD, which need not be the trunk's."""
        head, pull = self._head.oid, piece.remote.pull if piece.remote else None
        if (fork := history.merge_base(self._clone, head, piece.commit.oid)) is None:
            return False
        change = Change(piece.commit, piece.trees[0], TrackingTrailers(), pull=pull)
        trunk = self._remote.trunk
        (state,) = land_states_of_commits(self._context, trunk, [change], fork, onto=head)
        return state is not None and state.is_landed


def _is_copy(one: Commit, other: Commit) -> bool:
    return (one.author, one.message.title) == (other.author, other.message.title)
