"""`review`: give a verdict on the version that was seen, and give it once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.versions import Version
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.github.reviewing import NewReview
from stacktool.model import limits
from stacktool.model.pulls.pull import Repository
from stacktool.model.pulls.timeline import ReviewVerdict, is_same_user
from stacktool.model.text import normalize
from stacktool.model.words import listed
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.review.outcome import ReviewOutcome, ReviewRow, of_pull
from stacktool.review.pull_reader import PullReader
from stacktool.state.lock import clone_lock
from stacktool.state.seen import SeenVersion


@dataclass(frozen=True)
class ReviewRequest:
    """The review that the user asked to give."""

    target: str
    verdict: ReviewVerdict
    text: str
    version: str | None
    whole_stack: bool


def review(context: Context, request: ReviewRequest) -> ReviewOutcome:
    request = replace(request, text=normalize(request.text))
    if not request.text and request.verdict is not ReviewVerdict.APPROVED:
        raise UsageError("Only an approval can go without words.", "Add them with -m TEXT.")
    if len(request.text) > limits.BODY_LENGTH:
        raise UsageError(
            f"The text is over GitHub's limit of {limits.BODY_LENGTH:,} characters.", "Shorten it."
        )
    attempted: set[int] = set()

    def attempt() -> ReviewOutcome:
        with PullReader(context) as reader:
            return _ReviewPlanner(reader, request, attempted).run()

    with clone_lock(context, "review", while_paused=True):
        return until_settled(context, attempt)


@dataclass(frozen=True)
class _GiveReviews(Step):
    reader: PullReader
    reviews: Sequence[NewReview]
    unseen: Sequence[RemoteChange]  # a rerun must not move on to a newer head of these
    stack: Sequence[RemoteChange]
    attempted: set[int]

    def describe(self) -> Iterator[str]:
        return (f"review #{each.pull.number}" for each in self.reviews)

    def apply(self, applier: Applier, repository: Repository) -> None:
        reader = self.reader
        for each in self.unseen:
            reader.mark_seen(each, reader.versions(each).current, is_assumed=True)
        self.attempted.update(each.pull.number for each in self.reviews)
        applier.context.progress.working("Sending the review")
        applier.context.github.reviewing.give(self.reviews)
        for each in self.stack:
            reader.seen.drop_assumption(each.pull)


class _ReviewPlanner:
    def __init__(self, reader: PullReader, request: ReviewRequest, attempted: set[int]) -> None:
        self._reader = reader
        self._request = request
        self._attempted = attempted  # by this run, whether or not GitHub's answer came
        self._due: list[NewReview] = []
        self._unseen: list[RemoteChange] = []
        self._notes: list[str] = []

    def run(self) -> ReviewOutcome:
        reader, request = self._reader, self._request
        top = reader.open(request.target)
        if reader.repository.is_archived:
            raise RefusedError(f"{reader.repository.id.slug} is archived, and takes no reviews.")
        if obstacle := self._obstacle(top):
            raise RefusedError(
                f"#{top.number} is {obstacle}, so you can only comment on it.",
                f"Use `stacktool review {top.number} --comment -m TEXT`.",
            )
        lower = reader.beneath(top) if request.whole_stack else []
        if lower and request.verdict is ReviewVerdict.APPROVED:
            self._check_top_was_shown([*lower, top])
            self._check_nothing_changed_unseen(lower, top)
        rows = [*map(self._plan_lower, lower), self._plan(top, request.version)]
        if unseen := [f"#{each.number}" for each in self._unseen]:
            self._notes.append(
                f"This clone has not shown {listed(unseen)}, so the review is of the newest head."
            )
        step = _GiveReviews(reader, self._due, self._unseen, [*lower, top], self._attempted)
        Applier(reader.context, "review").apply(reader.repository, [step])
        return ReviewOutcome(tuple(rows), tuple(self._notes))

    def _obstacle(self, remote: RemoteChange) -> str | None:
        pull = remote.pull
        if self._request.verdict is ReviewVerdict.COMMENTED:
            return None
        if not pull.is_open:
            return pull.state.value
        return "your own" if is_same_user(pull.author, self._reader.repository.viewer) else None

    def _check_top_was_shown(self, stack: Sequence[RemoteChange]) -> None:
        """For one who reads this stack here. What they read shows nothing of the PRs above it."""
        reader = self._reader
        seen = [reader.seen.of(remote.pull) for remote in stack]
        shown = [place for place, version in enumerate(seen) if version and not version.is_assumed]
        if not shown or self._request.version is not None:
            return
        unread = [
            remote.number
            for remote in stack[shown[-1] + 1 :]
            if not (self._obstacle(remote) or self._has_reviewed(remote))
        ]
        if unread:
            raise RefusedError(
                f"You have read this stack only up to #{stack[shown[-1]].number}; this clone has "
                f"not shown {listed(f'#{number}' for number in unread)}.",
                f"Read it with `stacktool diff {unread[-1]}`, or if you read it elsewhere, name "
                "the version with --version.",
            )

    def _has_reviewed(self, remote: RemoteChange) -> bool:
        """Whether the user has reviewed the change that the PR makes now."""
        last = remote.pull.timeline.last_review_by(self._reader.repository.viewer)
        return last is not None and not self._reader.has_changed_since(remote, last.commit)

    def _check_nothing_changed_unseen(
        self, lower: Sequence[RemoteChange], top: RemoteChange
    ) -> None:
        """A diff that was shown starts at the version that the PR below had at the time."""
        reader, named = self._reader, self._request.version
        start = None if named is None else reader.versions(top).named(named).trees[0]
        changed = []
        for remote in reversed([*lower, top] if named is None else lower):
            if seen := reader.seen.of(remote.pull):
                start = start if seen.is_assumed else seen.start
            elif start and remote.pull.is_open:
                versions = reader.versions(remote).all[::-1]
                then = next((each for each in versions if each.head.tree == start), None)
                is_changed = then is None or reader.has_changed_since(remote, then.head.oid)
                is_due = not (self._obstacle(remote) or self._is_given(remote, versions[0]))
                changed += [remote.number] * (is_changed and is_due)
                start = then.trees[0] if then else start
        if changed:
            raise RefusedError(
                f"{listed(f'#{number}' for number in changed[::-1])} changed after you read the "
                "stack, and this clone has not shown the new code.",
                f"Read it with `stacktool diff {changed[-1]}`, then review again.",
            )

    def _plan_lower(self, remote: RemoteChange) -> ReviewRow:
        pull = remote.pull
        if reason := (self._obstacle(remote) if pull.is_open else pull.state.value):
            return ReviewRow(of_pull(pull, remote.head.oid), "skipped", reason=reason)
        return self._plan(remote, None)

    def _plan(self, remote: RemoteChange, named: str | None) -> ReviewRow:
        request, pull, versions = self._request, remote.pull, self._reader.versions(remote)
        seen = None if named is not None else self._reader.seen.of(pull)
        version = versions.current if named is None else versions.named(named)
        if seen:
            version = self._seen_version(remote, seen)
        if version is not versions.current:
            self._notes.append(self._moved_on(remote, version))
        is_given = self._is_given(remote, version)
        if not is_given:
            self._due.append(NewReview(pull, version.head.oid, request.verdict, request.text))
            if named is None and seen is None:
                self._unseen.append(remote)
        change = of_pull(pull, version.head.oid)
        if is_given and pull.number not in self._attempted:
            return ReviewRow(change, "unchanged", version.number, "you have given this review")
        return ReviewRow(change, request.verdict.value, version.number)

    def _seen_version(self, remote: RemoteChange, seen: SeenVersion) -> Version:
        version = self._reader.versions(remote).at(seen.commit)
        if version and self._reader.is_same(remote, (seen.start, version.head.tree), version.trees):
            return version
        why = "its base has moved" if version else "it is not one of the PR's versions"
        raise RefusedError(
            f"What this clone last showed of #{remote.number} cannot be reviewed: {why}.",
            f"Read it with `stacktool diff {remote.number}`, or name a version with --version.",
        )

    def _is_given(self, remote: RemoteChange, version: Version) -> bool:
        """A review that was asked for again, or that a change of base voided, is due again."""
        request, timeline, viewer = (
            self._request,
            remote.pull.timeline,
            self._reader.repository.viewer,
        )
        mine = timeline.reviews_by(viewer)
        if request.verdict is not ReviewVerdict.COMMENTED:
            latest = [each for each in mine if each.verdict is not ReviewVerdict.COMMENTED][-1:]
            is_asked_again = timeline.asks(viewer) and remote.number not in self._attempted
            mine = [each for each in latest if not (each.base_moves or is_asked_again)]
        return any(
            (each.verdict, each.commit) == (request.verdict, version.head.oid)
            and request.text in ("", normalize(each.body))
            for each in mine
        )

    def _moved_on(self, remote: RemoteChange, seen: Version) -> str:
        number, current = remote.number, self._reader.versions(remote).current
        words = f"The review is of {seen.name}, and #{number} has moved on to {current.name}"
        if not self._reader.has_changed_since(remote, seen.head.oid):
            return f"{words}, which makes the same change."
        return (
            f"{words}, with changes that the review does not cover. Read them with "
            f"`stacktool diff {number} --from {seen.number}`, then review again."
        )
