"""What the author should know about a submit, beyond its result."""

from collections.abc import Collection, Iterator, Mapping

from stacktool.model.pulls.text_merge import PullText, TextOutcome
from stacktool.model.words import listed
from stacktool.submit.dropped import DroppedPulls
from stacktool.submit.triage import EMPTY, LANDED, NOT_SELECTED, Triage


def about_copies(plan: Triage) -> Iterator[str]:
    for change in plan.to_open:
        if number := change.copied_from:
            title = change.commit.message.title
            yield f'"{title}" had a copy of the link to #{number}, so it gets a PR of its own.'


def greetings_to_come(plan: Triage) -> Iterator[str]:
    """For a dry run, whose new PRs have no numbers that a step could name."""
    options = plan.options.for_new_pulls()
    reviewers = options.reviewers_besides(plan.snapshot.repository.viewer)
    if plan.to_open and reviewers:
        yield f"ask {listed(reviewers)} to review the new PRs"
    if plan.to_open and options.labels:
        yield f"label the new PRs {listed(options.labels)}"


def about_new_trunks(plan: Triage) -> Iterator[str]:
    for change in plan.to_update:
        if before := plan.former_trunk(change):
            yield f"{change.name} is now for {plan.snapshot.stack.trunk.name} instead of {before}."


def about_commits(plan: Triage, written: set[int]) -> Iterator[str]:
    """`written` are the PRs that this submit creates or updates."""
    trunk = plan.snapshot.stack.trunk.name
    unsubmitted = None
    if set(plan.skipped.values()) == {NOT_SELECTED} and not plan.submitted:
        yield f"{' '.join(plan.options.revisions)} names no commit between {trunk} and HEAD."
    for change in plan.snapshot.changes:
        reason = plan.skipped.get(change.commit.oid)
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
            if unsubmitted:
                title, unsubmitted = unsubmitted.commit.message.title, None
                yield f'{change.name} stands on "{title}", which has no PR yet.'
            whole = PullText.of_message(change.message)
            cut = whole.cut_to_fit()
            if parts := [p for p in ("title", "description") if vars(whole)[p] != vars(cut)[p]]:
                yield (
                    f"GitHub has no room for the whole {listed(parts)} of {change.name}, "
                    "so the PR has it cut short. The commit keeps all of it."
                )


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


def about_departures(departures: DroppedPulls, elsewhere: Collection[int]) -> Iterator[str]:
    for pull in departures.dropped:
        yield (
            f'#{pull.number} "{pull.title}" is still open, but its commit has left the stack. '
            f"To close it: `stacktool close {pull.number}`"
        )
    for pull in (pull for pull in departures.above if pull.number not in elsewhere):
        yield (
            f"#{pull.number} is above HEAD and stays in the stack list. "
            f"If you dropped its commit: `stacktool close {pull.number}`"
        )
