"""`cherry-pick`: put a pull request's commits on HEAD. In memory, unless they conflict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stacktool.changes.dossiers import Dossier, claimed_number
from stacktool.context import Context
from stacktool.errors import ConflictError, GitError, RefusedError
from stacktool.git import checkout, history, objects, passthrough
from stacktool.git.clone import Head
from stacktool.git.merging import Merged
from stacktool.git.shielding import without_tracked_hooks
from stacktool.git.writer import CommitWriter
from stacktool.model import limits
from stacktool.model.commits.cleanup import comment_mark
from stacktool.model.commits.commit import Commit
from stacktool.model.words import listed
from stacktool.review.outcome import ReviewOutcome, ReviewRow
from stacktool.review.pull_commits import (
    PullCommit,
    notes_on_age,
    ordinary_pieces,
    stacked_pieces,
)
from stacktool.review.reader import PullReader
from stacktool.rewrite.move_branch import editing, move_branch
from stacktool.state.journal import Journal

_COMMAND = "cherry-pick"


def cherry_pick(
    context: Context, words: str, *, whole_stack: bool, fetch: bool, dry_run: bool
) -> ReviewOutcome:
    context = replace(context, clone=without_tracked_hooks(context.clone))
    with editing(context, _COMMAND, dry_run), PullReader(context, fetch=fetch) as reader:
        dossier = reader.open(words)
        if dossier.pull.slot:
            pieces = stacked_pieces(reader, dossier, with_lower=whole_stack)
            notes = list(notes_on_age(reader, pieces))
        else:
            pulls = [*(reader.beneath(dossier) if whole_stack else ()), dossier]
            pieces, notes = [piece for each in pulls for piece in ordinary_pieces(reader, each)], []
        if not fetch and dossier.head != (
            reader.loader.tips.get(dossier.pull.head) or dossier.head
        ):
            notes.append(
                f"#{dossier.number} has moved since it was fetched; this is the old commit."
            )
        if any(len(piece.commit.parents) > 1 for piece in pieces):
            notes.append("Merge commits are left out, and with them any edits made in them.")
        rows = _Picking(reader, dossier, dry_run).run(pieces)
        return ReviewOutcome(tuple(rows), tuple(notes))


class _Picking:
    def __init__(self, reader: PullReader, dossier: Dossier, dry_run: bool) -> None:
        self._reader = reader
        self._context = reader.context
        self._clone = clone = reader.context.clone
        self._dossier = dossier
        self._dry_run = dry_run
        self._head = head = clone.head()
        own = history.walk(clone, [head.oid], [dossier.trunk.tip], limits.STACK_COMMITS).parents
        below = (oid for parents in own.values() for oid in parents[:1])
        self._commits = objects.read_commits(clone, [head.oid, *own, *below])
        self._local = [self._commits[oid] for oid, parents in own.items() if parents]

    def run(self, pieces: Sequence[PullCommit]) -> list[ReviewRow]:
        clone, head = self._clone, self._head
        writer, merger = (
            CommitWriter(clone, rehearsal=self._dry_run),
            self._reader.merger(self._dossier),
        )
        top, rows = self._commits[head.oid], list[ReviewRow]()
        skipped = {piece.commit.oid: row for piece in pieces if (row := self._skip(piece))}
        for piece in pieces:
            if piece.commit.oid in skipped:
                rows.append(skipped[piece.commit.oid])
                continue
            merged = merger.replay(*piece.trees, top.tree)
            if merged.conflicts:
                wanted = [each for each in pieces if each.commit.oid not in skipped]
                return self._hand_over(wanted, piece, merged)
            if merged.tree == top.tree and piece.trees[0] != piece.trees[1]:
                rows.append(skipped.setdefault(piece.commit.oid, _already_here(piece)))
                continue
            draft = replace(piece.commit, tree=merged.tree, parents=(top.oid,))
            top = piece.commit if draft == piece.commit else writer.write(draft)
            rows.append(piece.row("picked", now=top))
        writer.flush()
        self._advance(top)
        return rows

    def _skip(self, piece: PullCommit) -> ReviewRow | None:
        """Replaying tells only what is still as it was left, so the commits are looked at too."""
        pull = piece.dossier.pull if piece.dossier else None
        if len(piece.commit.parents) > 1:
            return piece.row("skipped", "a merge")
        for commit in self._local:
            number = claimed_number(self._context, self._reader.loader, commit)
            is_same_pull = pull is not None and pull.slot is not None and number == pull.number
            if not (is_same_pull or _is_copy(commit, piece.commit)):
                continue
            trees = self._commits[commit.parents[0]].tree, commit.tree
            if self._reader.is_same(self._dossier, piece.trees, trees):
                return _already_here(piece, commit)
            if is_same_pull and piece.dossier is self._dossier:
                raise RefusedError(
                    f"{commit.label} is another version of #{number}, and is here already.",
                    f"Bring it up to date with `stacktool pull`, or see the PR as it is with "
                    f"`stacktool checkout {number}`.",
                )
            return piece.row("skipped", "another version is here", commit)
        if pull and not pull.is_open and piece.dossier is not self._dossier:
            marks = [f"(#{pull.number})"]
            if history.mentioning(self._clone, marks, self._head.oid, piece.commit.oid):
                return piece.row("skipped", "landed")
        return None

    def _advance(self, top: Commit) -> None:
        if self._dry_run:
            checkout.switch_tree(self._clone, self._head.oid, top.tree, rehearsal=True)
        elif top.oid != self._head.oid:
            move_branch(self._context, self._head, top.oid, _COMMAND, with_files=True)

    def _hand_over(
        self, pieces: Sequence[PullCommit], stuck: PullCommit, merged: Merged
    ) -> list[ReviewRow]:
        """git starts from the first commit, so that its --abort takes back all of them."""
        clone, head = self._clone, self._head
        name = f"#{stuck.dossier.number}" if stuck.dossier else stuck.commit.label
        trouble = f"{name} conflicts with {head.branch or 'HEAD'} in {listed(merged.conflicts)}."

        def conflict(problem: str, hint: str) -> ConflictError:
            error = ConflictError(problem, hint)
            error.more_json = {"conflicts": merged.conflicts}
            return error

        if self._dry_run:
            raise conflict(trouble, "Without --dry-run, git would stop there for you to resolve.")
        if dirty := checkout.uncommitted_paths(clone, head.oid):
            raise conflict(
                f"{trouble} You have uncommitted work in {listed(sorted(dirty))}, "
                "so nothing was changed.",
                "Commit it, or put it aside with `git stash`, then run the same command again.",
            )
        self._check_ignored_files(pieces, head)
        picked = passthrough.cherry_pick(clone, [piece.commit.oid for piece in pieces])
        if picked.ok:  # The clone's own merge drivers knew better.
            made = history.first_parents(clone, "HEAD", len(pieces))[::-1]
            Journal(self._context).record_move(_COMMAND, head.ref, head.oid, made[-1])
            commits = objects.read_commits(clone, made).values()
            return [p.row("picked", now=c) for p, c in zip(pieces, commits, strict=True)]
        if not clone.resolve("CHERRY_PICK_HEAD"):
            raise GitError(f"git cherry-pick failed:\n{picked.stderr}", "See `git status`.")
        raise conflict(trouble, "\n".join(self._ways_on(pieces)))

    def _ways_on(self, pieces: Sequence[PullCommit]) -> Iterator[str]:
        yield (
            "Resolve that, `git add` the files and run `git cherry-pick --continue`, or go back "
            "with `git cherry-pick --abort`."
        )
        lines = [line for piece in pieces for line in piece.commit.message.lines]
        mark = comment_mark(self._clone.settings, "".join(lines))
        if any(line.startswith(mark) for line in lines):
            yield (
                f"git would drop the message's lines that start with {mark}. To keep them, "
                "commit with `git commit -C CHERRY_PICK_HEAD --cleanup=verbatim`."
            )
        if len(pieces) == 1 and self._dossier.lower_numbers:
            yield "If it needs the PRs beneath it, start again with --stack."

    def _check_ignored_files(self, pieces: Sequence[PullCommit], head: Head) -> None:
        """git would overwrite them without a word."""
        tree, merger = self._commits[head.oid].tree, self._reader.merger(self._dossier)
        for piece in pieces:
            tree = merger.replay(*piece.trees, tree).tree
            checkout.switch_tree(self._clone, head.oid, tree, rehearsal=True)


def _already_here(piece: PullCommit, commit: Commit | None = None) -> ReviewRow:
    return piece.row("unchanged", "already here", commit)


def _is_copy(one: Commit, other: Commit) -> bool:
    return (one.author, one.message.title) == (other.author, other.message.title)
