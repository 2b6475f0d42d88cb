"""From a target to its pull request on GitHub, in the current stack or not."""

from stacktool.errors import UsageError
from stacktool.github.reads import Lookup, Survey
from stacktool.model.pull import PullRequest, Repository
from stacktool.model.words import listed
from stacktool.repo import policy
from stacktool.repo.context import Context
from stacktool.repo.revision_pulls import pulls_of
from stacktool.repo.targets import Target
from stacktool.repo.trunks import find_trunk


def find_pull(
    context: Context, target: Target, survey: Survey | None = None
) -> tuple[Repository, PullRequest]:
    survey = survey or context.github.survey(context.remote.repo)
    is_same_host = target.repo and target.repo.host == context.remote.repo.host
    number = target.number or (_of_commit(context, target) if target.commit else None)
    survey.ask(
        [Lookup(number)] if number else [],
        names=[target.repo] if target.repo and is_same_host else [],
    )
    target.check_repository(context, survey.is_this_repository)
    repository = survey.repository
    if target.revision:
        config = policy.usable_trunk_config(context.clone, find_trunk(context, None, survey))[0]
        pulls = pulls_of(context, repository.id, target.revision, config)
        if len(open_ones := [f"#{pull.number}" for pull in pulls if pull.is_open]) > 1:
            raise UsageError(
                f"{target.words} is on {listed(open_ones)}.", "Name one PR by its number."
            )
        if pulls:
            return repository, pulls[0]
        number = _of_commit(context, target, elsewhere=f" nor on any PR of {repository.id.slug}")
        survey.ask([Lookup(number)])
    if number is None or (pull := survey.pulls[number]) is None:
        raise UsageError(
            f"{repository.id.slug} has no pull request #{number}.",
            "`stacktool status` lists the PRs of the current stack.",
        )
    return repository, pull


def _of_commit(context: Context, target: Target, elsewhere: str = "") -> int:
    from stacktool.repo.journal import Journal
    from stacktool.repo.snapshot import Scope, look

    change = target.find_in(look(context, Journal(context), Scope()).changes, elsewhere)
    if change.pull is None:
        raise UsageError(f"{change.commit.label} has no pull request.", "Name a PR by its number.")
    return change.pull.number
