"""The plan that brings existing pull requests into line with their commits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.git import diffs
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.model.pulls.body import Body
from stacktool.model.pulls.layout import Layout
from stacktool.model.pulls.text_merge import TextIntent, TextOutcome
from stacktool.model.remote import PullLink
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.rewrite.engine import restack
from stacktool.rewrite.move_branch import MoveHead
from stacktool.submit.auto_merge import plan_auto_merge_off
from stacktool.submit.direct import stack_comment
from stacktool.submit.direct.heads import DirectHeads
from stacktool.submit.direct.push_order import plan_direct_pushes
from stacktool.submit.dropped import DroppedPulls, find_dropped_pulls
from stacktool.submit.hooks import pushed_by
from stacktool.submit.new_version import NewVersion, next_version
from stacktool.submit.pull_text import stack_list, text_intents
from stacktool.submit.selection import Selection


@dataclass(frozen=True)
class UpdatePlan:
    """The steps that update existing PRs, and what they will lead to."""

    code_steps: list[Step]
    text_steps: list[Step]  # these describe the code, so they wait for it
    pushed: set[int]  # PRs from earlier submits that get a new version
    commits: dict[str, Commit]  # the stack afterwards, by each commit's present id
    updated: set[int]  # PRs whose code, message, text or draft state changes
    texts: dict[int, TextOutcome]
    dropped: DroppedPulls
    versions: dict[str, NewVersion]  # by commit

    @property
    def steps(self) -> list[Step]:
        return [*self.code_steps, *self.text_steps]


def plan_new_stack_comments(context: Context, selection: Selection) -> list[Step]:
    if selection.layout is not Layout.DIRECT:
        return []
    return stack_comment.plan_new_comments(
        context, selection, stack_list(selection, find_dropped_pulls(selection.stack))
    )


def plan_updates(
    context: Context, selection: Selection, writer: CommitWriter, opened: Mapping[str, NewVersion]
) -> UpdatePlan:
    """`opened` are the new versions, by commit, that a dry run takes for pushed."""
    stack, head = selection.stack, selection.stack.local.head
    direct = DirectHeads(selection, writer, opened) if selection.layout is Layout.DIRECT else None
    versions = _versions(context, selection, writer, direct)
    restacked = restack(writer, stack.changes, partial(_linked_message, context, versions))
    commits = dict(zip((commit.oid for commit in stack.local.commits), restacked, strict=True))
    dropped = find_dropped_pulls(stack)
    intents = text_intents(context, selection, commits, dropped)
    merge = partial(diffs.merge_text, context.clone)
    pulls = {change.pull.number: change.pull for change in stack.changes if change.pull}
    texts = {number: intent.resolve(pulls[number], merge) for number, intent in intents.items()}

    # Without a marker, `orig` is the only record of the old text, and it is about to move.
    pins = {
        number: TextIntent(intent.baseline, pin_baseline=True)
        for number, intent in intents.items()
        if pulls[number].body.marker is None
        and intent.wording
        and intent.wording.text.marker(intent.baseline.assumed.source) != intent.baseline.assumed
    }
    heads = {oid: version.head_and_orig(commits[oid]) for oid, version in versions.items()}
    pushes = (
        plan_direct_pushes(
            context, selection, direct.ancestry, versions, commits, dropped.deletions
        )
        if direct
        else _bases_then_heads(versions, [*heads.values(), dropped.deletions])
    )
    commented = [change for change in selection.in_stack_list if selection.is_direct(change)]
    comment_edits = stack_comment.plan_comment_edits(
        context, selection, commented, stack_list(selection, dropped)
    )
    attempts = tuple(versions[oid].attempt(head.ref, opens=False) for oid in heads if heads[oid])
    new_top = restacked[-1].oid if restacked else head.oid
    settled = dropped.abandoned | {version.slot for version in versions.values()}
    edits = {number: intents[number] for number, outcome in texts.items() if outcome.edit}
    drafts = tuple(
        change.pull
        for change in stack.changes
        if selection.options.ready
        and change.pull
        and change.pull.is_draft
        and selection.controls_pull(change)
    )
    code_steps = [
        *_auto_merges_off(context, selection, versions),
        *_reviewers_and_labels(selection),
    ]
    code_steps += [steps.EditPulls(pins)] if pins else []
    code_steps += [steps.BeginAttempts(attempts)] if attempts else []
    code_steps += pushes
    code_steps += [MoveHead(head, new_top)] if new_top != head.oid else []
    code_steps += [steps.SettleAttempts(settled)] if attempts or stack.attempts else []
    text_steps: list[Step] = []
    if edits and _only_links_and_lists(versions, pushes, texts):
        last_push = code_steps.index(pushes[-1])
        code_steps[last_push:] = [steps.EditPulls(edits, beside=tuple(code_steps[last_push:]))]
    elif edits:
        text_steps.append(steps.EditPulls(edits))
    text_steps += comment_edits if stack.repository.viewer_can_push else []
    text_steps += [steps.MarkReady(drafts)] if drafts else []

    changed = [version.change for version in versions.values() if _changes_pull(version)]
    pushed = {change.pull.number for change in changed if change.pull and change.tracking.link}
    updated = {change.pull.number for change in changed if change.pull}
    updated |= {number for number, outcome in texts.items() if outcome.reworded}
    updated |= {pull.number for pull in drafts}
    return UpdatePlan(code_steps, text_steps, pushed, commits, updated, texts, dropped, versions)


def _versions(
    context: Context, selection: Selection, writer: CommitWriter, direct: DirectHeads | None
) -> dict[str, NewVersion]:
    versions = {}
    for change in selection.to_update:
        assert change.branches
        if direct is None:
            version = next_version(writer, selection, change, change.branches)
        else:
            numbers = (
                comment.number
                for comment in stack_comment.list_comments(context, selection, change)
            )
            version = direct.next_version(change, change.branches)
            version = replace(version, comment_id=next(numbers, None))
        versions[change.commit.oid] = version
    return versions


def _bases_then_heads(
    versions: Mapping[str, NewVersion], tips: list[tuple[RefUpdate, ...]]
) -> list[Step]:
    """GitHub takes a push ref by ref, and a head ahead of its base shows others' commits."""
    bases = tuple((version.base,) for version in versions.values() if version.base)
    return [steps.Push(groups) for groups in (bases, tuple(filter(None, tips))) if groups]


def _only_links_and_lists(
    versions: Mapping[str, NewVersion], pushes: list[Step], texts: Mapping[int, TextOutcome]
) -> bool:
    """Whether the text edits may run beside the push, as at the end of a first submit.

    Any other text must wait for the code that it describes.
    """
    unlinked = {v.slot.orig for v in versions.values() if v.change.tracking.link is None}
    pushed = {update.branch for update in pushed_by(pushes)}
    return (
        len(pushes) == 1
        and bool(pushed)
        and pushed <= unlinked
        and all(map(_edits_only_stack_list, texts.values()))
    )


def _edits_only_stack_list(outcome: TextOutcome) -> bool:
    if (edit := outcome.edit) is None or edit.body is None:
        return not outcome.reworded
    return (
        not outcome.reworded and Body(edit.body, edit.pull.number).marker == edit.pull.body.marker
    )


def _linked_message(
    context: Context, versions: Mapping[str, NewVersion], change: Change, is_moved: bool
) -> Message | None:
    version = versions.get(change.commit.oid)
    if version is None or change.pull is None:
        return None
    # A commit that ghstack submitted is not rewritten merely to gain our trailer.
    orig = version.branches.orig
    is_submitted = orig and orig.oid == change.commit.oid and change.tracking.link
    if is_submitted and not is_moved and not _changes_pull(version):
        return None
    link = PullLink(context.remote.repo, change.pull.number)
    return version.message(version.tracking.linked_to(link))


def _changes_pull(version: NewVersion) -> bool:
    orig = version.branches.orig
    return bool(
        version.base
        or version.head
        or (version.change.pull and version.change.pull.base != version.target)
        or version.comment_id != version.branches.submitted.comment_id
        or orig is None
        or orig.tree != version.change.commit.tree
        or orig.digest != version.change_trailer.text
        or version.branches.submitted.recorded.base != version.change_trailer.base
    )


def _auto_merges_off(
    context: Context, selection: Selection, versions: Mapping[str, NewVersion]
) -> Iterator[Step]:
    trunk = selection.stack.local.trunk
    for version in versions.values():
        if (pull := version.change.pull) and pull.has_auto_merge:
            trees = version.branches.shown, version.change.trees
            yield from plan_auto_merge_off(context, trunk, pull, version.target, *trees)


def _reviewers_and_labels(selection: Selection) -> Iterator[Step]:
    """Reviewers and labels for new PRs. They come before the link, so a rerun repeats them."""
    options = selection.options.for_new_pulls()
    for change in selection.to_update:
        if (pull := change.pull) and change.tracking.link is None:
            if names := options.reviewers_besides(pull.author or ""):
                yield steps.RequestReviews(pull.number, names)
            if options.labels:
                yield steps.AddLabels(pull.number, options.labels)
