"""The result of a submit, and the notes that go with it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.summary import Report, Summary
from stacktool.model.pulls.text_merge import PullText, TextOutcome
from stacktool.model.settings.config import Config
from stacktool.model.words import listed
from stacktool.submit.dropped import DroppedPulls
from stacktool.submit.selection import EMPTY, LANDED, NOT_SELECTED, Selection


@dataclass(frozen=True)
class SubmitResult:
    """What a submit did to each commit, and the open PRs whose commits have left the stack."""

    report: Report
    trunk: str
    dropped: tuple[Summary, ...]
    config: Config  # the trunk's


def about_copies(selection: Selection) -> Iterator[str]:
    for change in selection.to_open:
        if number := change.copied_from:
            title = change.commit.message.title
            yield f'"{title}" had a copy of the link to #{number}, so it gets a PR of its own.'


def about_lost_trailers(selection: Selection) -> Iterator[str]:
    for change in selection.to_update:
        if change.lost_trailers:
            yield (
                f'"{change.message.title}" had lost its trailers, and was matched to {change.name} '
                f"again. For a new PR instead: `stacktool unlink {change.number}`"
            )


def reviewers_and_labels_to_come(selection: Selection) -> Iterator[str]:
    """For a dry run, whose new PRs have no numbers that a step could name."""
    options = selection.options.for_new_pulls()
    reviewers = options.reviewers_besides(selection.stack.repository.viewer)
    if selection.to_open and reviewers:
        yield f"ask {listed(reviewers)} to review the new PRs"
    if selection.to_open and options.labels:
        yield f"label the new PRs {listed(options.labels)}"


def about_new_trunks(selection: Selection) -> Iterator[str]:
    trunk = selection.stack.local.trunk.name
    for change in selection.to_update:
        if before := selection.former_trunk(change):
            yield f"{change.name} is now for {trunk} instead of {before}."


def about_commits(selection: Selection, written: set[int]) -> Iterator[str]:
    """`written` are the PRs that this submit creates or updates."""
    trunk = selection.stack.local.trunk.name
    unsubmitted = None
    if set(selection.skipped.values()) == {NOT_SELECTED} and not selection.submitted:
        yield f"{' '.join(selection.options.revisions)} names no commit between {trunk} and HEAD."
    for change in selection.stack.changes:
        reason = selection.skipped.get(change.commit.oid)
        if reason == LANDED:
            yield f"{change.name} is on {trunk} already. Drop it with `stacktool rebase`."
        elif reason == EMPTY and change.pull and change.pull.is_open:
            yield (
                f"The commit of {change.name} is empty now, so the PR was left as it is. "
                f"To close it: `stacktool close {change.number}`"
            )
        elif reason == EMPTY:
            yield f"{change.commit.message.title!r} is empty. It stays in the stack, with no PR."
        elif reason == NOT_SELECTED and not change.pull and not change.is_empty:
            unsubmitted = change
        elif reason is None and (change.number in written or not change.pull):
            if change.pull and (state := change.land_state) and not state.reverts:
                yield (
                    f"An earlier version of {change.name} landed on {trunk} as "
                    f"{state.commit.short}. `stacktool rebase` keeps what did not land."
                )
            if unsubmitted:
                title, unsubmitted = unsubmitted.commit.message.title, None
                yield f'{change.name} stands on "{title}", which has no PR yet.'
            if _lists_unsigned_commits(change):
                yield (
                    f"{change.name} lists earlier versions that lack the sign-off. If a check "
                    f"wants it on each, open a new PR: `stacktool unlink {change.number}`, then "
                    "submit."
                )
            whole = PullText.of_message(change.message)
            cut = whole.cut_to_fit()
            if parts := [p for p in ("title", "description") if vars(whole)[p] != vars(cut)[p]]:
                yield (
                    f"GitHub has no room for the whole {listed(parts)} of {change.name}, "
                    "so the PR has it cut short. The commit keeps all of it."
                )


def _lists_unsigned_commits(change: Change) -> bool:
    """Whether this submit brings the first sign-off. A head only moves forward."""
    orig = change.branches.orig if change.branches else None
    return bool(orig and change.message.sign_offs and not orig.message.sign_offs)


def about_texts(texts: Mapping[int, TextOutcome]) -> Iterator[str]:
    for number, outcome in texts.items():
        if outcome.conflicts:
            yield (
                f"Conflict in the {listed(outcome.conflicts)} of #{number}: it was edited both "
                "in the commit and on GitHub, and the PR keeps its text. Choose the commit's "
                f"with `stacktool submit -u --no-stack {number}`, "
                f"or the PR's with `stacktool sync {number}`."
            )
        if outcome.overflows:
            yield f"The body of #{number} has no room left for our edit. Shorten it on GitHub."


def about_dropped_pulls(dropped: DroppedPulls, elsewhere: Collection[int]) -> Iterator[str]:
    for pull in dropped.dropped:
        yield (
            f'#{pull.number} "{pull.title}" is still open, but its commit has left the stack. '
            f"To close it: `stacktool close {pull.number}`"
        )
    for pull in (pull for pull in dropped.above if pull.number not in elsewhere):
        yield (
            f"#{pull.number} is above HEAD and stays in the stack list. "
            f"If you dropped its commit: `stacktool close {pull.number}`"
        )
