"""Bringing back an ordinary PR that GitHub closed because the branch beneath it was deleted."""

from stacktool.errors import RefusedError
from stacktool.git import objects
from stacktool.git.transport import RefUpdate
from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.targets import parse_target
from stacktool.stack.summary import Acted, Report, Summary


def repair(context: Context, words: str, dry_run: bool) -> Report:
    target = parse_target(context, words)
    restored: RefUpdate | None = None
    new_base: str | None = None

    def attempt() -> Report:
        nonlocal restored, new_base
        survey = context.github.survey(context.remote.repo)
        repository, pull = find_pull(context, target, survey)
        branch = restored.branch if restored else pull.base
        survey.ask(branches=[branch])
        lower = next(iter(context.github.pulls_from(repository.id, branch)), None)
        tip = survey.tips[branch]
        if lower and not lower.is_open and tip in (None, lower.head_oid) and not pull.merge_commit:
            restored, new_base = RefUpdate(branch, None, lower.head_oid), lower.base
        if restored is None or restored.new is None or new_base is None:
            if pull.is_open:
                return Report((Acted(Summary.of_pull(pull), "unchanged", "already open"),))
            raise RefusedError(
                f"#{pull.number} was not closed by the deletion of another PR's branch.",
                "Reopen it on GitHub, or a stacked one with `stacktool submit --reopen`.",
            )
        plan: list[steps.Step] = []
        if pull.base == branch:
            # GitHub reopens a PR only while its base exists, and retargets only an open one.
            plan += [] if tip else [steps.Push(((restored,),))]
            plan += [] if pull.is_open else [steps.ReopenPulls((pull,))]
            plan.append(steps.Retarget(pull, new_base))
        users = context.github.open_pulls_using(repository.id, [branch])[branch]
        if (tip or plan) and all(user.number == pull.number for user in users):
            plan.append(steps.Push(((RefUpdate(branch, restored.new, None),),)))
        if not dry_run:
            if not objects.present(context.clone, [restored.new]):
                context.transport.fetch([restored.new])
            Applier(context, Journal(context), "land").apply(repository, plan)
        note = f"#{pull.number} targets {new_base} now. Rebase it, and have it reviewed again."
        return Report((Acted(Summary.of_pull(pull), "reopened"),), () if dry_run else (note,))

    with clone_lock(context, "land", dry_run):
        return until_settled(context, attempt)
