"""`close`: close one pull request. Its branches stay, so that it can be reopened."""

from stacktool.errors import UsageError
from stacktool.github.reads import Lookup
from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock
from stacktool.repo.snapshot import Scope, look
from stacktool.repo.targets import Target, parse_target
from stacktool.stack.summary import Acted, Report, Summary


def close(context: Context, words: str, dry_run: bool) -> Report:
    target = parse_target(context, words)
    with clone_lock(context, "close", dry_run):
        journal = Journal(context)
        number = target.number or _number_in_stack(context, journal, target)
        was_open = False

        def attempt() -> Report:
            nonlocal was_open
            survey = context.github.survey(context.remote.repo)
            is_same_host = target.repo and target.repo.host == context.remote.repo.host
            survey.ask(
                [Lookup(number)], names=[target.repo] if target.repo and is_same_host else []
            )
            target.check_repository(context, survey.is_this_repository)
            if (pull := survey.pulls[number]) is None:
                raise UsageError(
                    f"{survey.repository.id.slug} has no pull request #{number}.",
                    "`stacktool status` lists the PRs of the current stack.",
                )
            was_open |= pull.is_open
            if pull.is_open and not dry_run:
                plan = [steps.ClosePulls((pull,))]
                Applier(context, journal, "close").apply(survey.repository, plan)
            if was_open:
                return Report((Acted(Summary.of_pull(pull), "closed"),))
            return Report((Acted(Summary.of_pull(pull), "unchanged", f"already {pull.state}"),))

        return until_settled(context, attempt)


def _number_in_stack(context: Context, journal: Journal, target: Target) -> int:
    change = target.find_in(look(context, journal, Scope()).changes)
    if change.pull is None:
        raise UsageError(f"{change.commit.label} has no pull request.", "Name a PR by its number.")
    return change.pull.number
