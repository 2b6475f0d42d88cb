"""The branch rules that a pull request or a commit does not meet, in GitHub's words."""

from collections.abc import Iterable, Iterator

from stacktool.sandbox.forge import checks, code_owners, reviews, timeline
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.protections import Rules, Ruleset
from stacktool.sandbox.forge.records.pulls import PullRecord

NO_MERGE_COMMITS = "This branch must not contain merge commits."
QUEUE_ONLY = "Changes must be made through the merge queue"
UNSIGNED = "Commits must have verified signatures."
_CHECK_WORDS = {None: "expected", "pending": "in progress", "failure": "failing"}


def of_reviews(hub: Hub, pull: PullRecord, rules: Rules) -> Iterator[str]:
    if not rules.requires_pull:
        return
    opinions = reviews.latest_opinions(hub, pull, writers_only=True)
    approvals = [review for review in opinions if review.state == "APPROVED"]
    if objections := len(opinions) - len(approvals):
        noun = "review" if objections == 1 else "reviews"
        yield f"{objections} {noun} requesting changes by reviewers with write access."
    if len(approvals) < rules.approvals:
        phrase = "review is" if rules.approvals == 1 else "reviews are"
        yield (
            f"At least {rules.approvals} approving {phrase} required by reviewers with write "
            "access."
        )
    approvers = {review.author for review in approvals}
    if rules.code_owners and (owners := code_owners.awaited(hub, pull, approvers)):
        yield f"Waiting on code owner review from {' and/or '.join(owners)}."
    if rules.last_push_approval and not any(
        review.author != pull.last_pusher and timeline.is_current(hub.history, pull, review)
        for review in approvals
    ):
        yield "New changes require approval from someone other than the last pusher."


def of_threads(pull: PullRecord, rules: Rules) -> Iterator[str]:
    if not rules.resolve_threads or all(thread.resolved for thread in pull.threads):
        return
    if isinstance(rules, Ruleset):
        yield "A conversation must be resolved before this pull request can be merged."
    else:
        yield "All comments must be resolved."


def of_checks(hub: Hub, commit: str, rules: Rules) -> Iterator[str]:
    for name in rules.required_checks:
        outcome = checks.outcome(hub.state, commit, name, rules.check_apps.get(name))
        if outcome != "success":
            yield f'Required status check "{name}" is {_CHECK_WORDS[outcome]}.'


def of_updater(login: str, rules: Rules) -> Iterator[str]:
    if rules.admits(login):
        return
    if isinstance(rules, Ruleset):
        yield "Cannot update this protected ref."
    else:
        yield "You're not authorized to push to this branch."


def unsigned(hub: Hub, commits: Iterable[str]) -> list[str]:
    """The sandbox knows no keys, so any signature will do."""
    return [each.oid for each in map(hub.git.read_commit, commits) if each and not each.is_signed]


def review_decision(hub: Hub, pull: PullRecord) -> str | None:
    """None unless the base branch requires reviews, however many approvals there are."""
    demanding = [rules for rules in hub.state.repository.rules(pull.base) if rules.requires_review]
    if not demanding:
        return None
    opinions = reviews.latest_opinions(hub, pull, writers_only=True)
    if any(review.state == "CHANGES_REQUESTED" for review in opinions):
        return "CHANGES_REQUESTED"
    is_waiting = any(any(of_reviews(hub, pull, rules)) for rules in demanding)
    return "REVIEW_REQUIRED" if is_waiting else "APPROVED"
