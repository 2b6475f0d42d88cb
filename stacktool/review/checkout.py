"""`checkout`: put a pull request, and those beneath it, in the working tree."""

from dataclasses import dataclass, replace

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import branches, history, objects, worktrees
from stacktool.git.clone import Head
from stacktool.git.untrusted import without_tracked_hooks
from stacktool.model.pulls.layout import is_branch_name
from stacktool.model.pulls.timeline import is_same_user
from stacktool.review.outcome import ReviewOutcome
from stacktool.review.pull_commits import PullCommit, notes_on_age, stacked_pieces
from stacktool.review.pull_reader import PullReader
from stacktool.rewrite.move_branch import apply_move
from stacktool.rewrite.pause import editing
from stacktool.state.journal import JournalEntry
from stacktool.state.paused import Move
from stacktool.state.seen import SeenVersion


@dataclass(frozen=True)
class CheckedOut:
    """A finished checkout, and where it left HEAD."""

    outcome: ReviewOutcome
    head: Head


def checkout(context: Context, words: str, *, same_base: bool) -> CheckedOut:
    context = replace(context, clone=without_tracked_hooks(context.clone))
    clone = context.clone
    with editing(context, "checkout"), PullReader(context) as reader:
        remote, old = reader.open(words), clone.head()
        if remote.pull.slot:
            pieces = stacked_pieces(reader, remote, with_lower=True)
            orig, notes = pieces[-1].commit.oid, list(notes_on_age(reader, pieces))
            new = old if old.oid == orig else Head(orig, "HEAD")
        else:
            current = reader.versions(remote).current
            pieces = [PullCommit(current.head, current.trees, remote, current)]
            new, notes = _place_for_ordinary(reader, remote)
        if same_base:
            _check_same_base(context, remote, old, new)
        if old.branch is None and branches.is_on_no_ref(clone, old.oid, new.oid):
            notes += _leaving_behind(reader, old)
        if new != old:
            _move(context, remote, old, new)
        if not context.dry_run:
            _remember(reader, remote, pieces)
    rows = tuple(piece.row("unchanged" if new == old else "checked-out") for piece in pieces)
    return CheckedOut(ReviewOutcome(rows, tuple(notes)), new)


def _place_for_ordinary(reader: PullReader, remote: RemoteChange) -> tuple[Head, list[str]]:
    """A local branch named like the PR's, if that costs nothing; otherwise a detached HEAD."""
    clone, pull = reader.context.clone, remote.pull
    on_branch, detached = (
        Head(remote.head.oid, f"refs/heads/{pull.head}"),
        Head(remote.head.oid, "HEAD"),
    )
    is_strangers = pull.from_fork and not is_same_user(pull.author, reader.repository.viewer)
    is_usable = is_branch_name(pull.head) and pull.head not in ("HEAD", pull.base)
    if is_strangers or not (pull.is_open and is_usable):
        return detached, []
    local = branches.tips_under(clone, "refs/heads/")
    clashes = (n for n in local if n.startswith(f"{pull.head}/") or pull.head.startswith(f"{n}/"))
    versions = [each.head.oid for each in reader.versions(remote).all]
    if clash := next(clashes, None):
        obstacle = f"cannot be made beside {clash}"
    elif pull.head not in local:
        return on_branch, []
    elif place := worktrees.other_worktree_on(clone, on_branch.ref):
        obstacle = f"is checked out in {place}, and stays as it is"
    elif history.walk(clone, [local[pull.head]], versions, limit=1).parents:
        obstacle = f"has commits that #{pull.number} lacks, and stays as it is"
    else:
        return on_branch, []
    return detached, [f"HEAD is detached, since the branch {pull.head} {obstacle}."]


def _check_same_base(context: Context, remote: RemoteChange, old: Head, new: Head) -> None:
    trunk = remote.trunk
    ours, theirs = (
        history.any_merge_base(context.clone, trunk.tip, h.oid) or "" for h in (old, new)
    )
    if ours != theirs:
        raise RefusedError(
            f"#{remote.number} would change the merge-base with {trunk.name} from "
            f"{ours[:10] or 'none'} to {theirs[:10] or 'none'}, and --same-base was given.",
            f"Stay on this base with `stacktool cherry-pick {remote.number} --stack`.",
        )


def _leaving_behind(reader: PullReader, old: Head) -> list[str]:
    if reader.seen.number_at(old.oid):
        return []
    commit = objects.read_commit(reader.context.clone, old.oid)
    return [f"{commit.label} is on no branch. To keep it: `git branch NAME {commit.short}`."]


def _move(context: Context, remote: RemoteChange, old: Head, new: Head) -> None:
    clone, time = context.clone, int(context.clock.now())
    tip, entries = clone.resolve(new.ref) if new.branch else None, []
    if tip and tip != new.oid:
        entries.append(JournalEntry("checkout", time, new.ref, tip, new.oid))
    if not (new.branch and new.ref == old.ref):
        entries.append(JournalEntry("checkout", time, new.ref, old.oid, new.oid, left=old.ref))
    move = Move(
        "checkout",
        old,
        new,
        (old.oid, new.oid),
        branch_tip=tip,
        upstream=None if tip or not new.branch or remote.pull.from_fork else context.remote_name,
        entries=tuple(entries),
        rerun=f"stacktool checkout {remote.number}",
    )
    apply_move(context, move)


def _remember(reader: PullReader, remote: RemoteChange, pieces: list[PullCommit]) -> None:
    context, pull = reader.context, remote.pull
    for piece in pieces:
        if piece.remote and piece.version:
            reader.mark_seen(piece.remote, piece.version)
        elif piece.remote:  # No version, so `review` will refuse until the real one is shown.
            reader.seen.record(piece.remote.pull, SeenVersion(piece.commit.oid, piece.trees[0]))
    tips = {remote.trunk.name: remote.trunk.tip}
    if pull.is_open and not pull.from_fork:
        tips[pull.head] = remote.head.oid
    if pull.slot:
        tips[pull.slot.orig] = pieces[-1].commit.oid
    context.clone.remember_refs({context.tracking_ref(name): oid for name, oid in tips.items()})
