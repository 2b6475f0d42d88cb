"""`land --repair`: reopen an ordinary PR that GitHub closed when its base branch was deleted."""

from stacktool.changes.pull_of_target import find_pull
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.targets import parse_target
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import objects
from stacktool.git.transport import RefUpdate
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.state.lock import clone_lock


def repair(context: Context, words: str) -> Report:
    target = parse_target(context, words)
    restored: RefUpdate | None = None
    new_base: str | None = None

    def attempt() -> Report:
        nonlocal restored, new_base
        loader = context.github.loader(context.remote.repo)
        repository, pull = find_pull(context, target, loader)
        branch = restored.branch if restored else pull.base
        loader.ask(branches=[branch])
        lower = next(iter(context.github.pulls_from(repository.id, branch)), None)
        tip = loader.tips[branch]
        if lower and not lower.is_open and tip in (None, lower.head_oid) and not pull.merge_commit:
            restored, new_base = RefUpdate(branch, None, lower.head_oid), lower.base
        if restored is None or restored.new is None or new_base is None:
            if pull.is_open:
                return Report((ReportRow(Summary.of_pull(pull), "unchanged", "already open"),))
            raise RefusedError(
                f"#{pull.number} was not closed by the deletion of another PR's branch.",
                "Reopen it on GitHub, or a stacked one with `stacktool submit --reopen`.",
            )
        plan: list[Step] = []
        if pull.base == branch:
            # GitHub reopens a PR only while its base exists, and retargets only an open one.
            plan += [] if tip else [steps.Push(((restored,),))]
            plan += [] if pull.is_open else [steps.ReopenPulls((pull,))]
            plan.append(steps.Retarget(pull, new_base))
        users = context.github.open_pulls_using(repository.id, [branch])[branch]
        if (tip or plan) and all(user.number == pull.number for user in users):
            plan.append(steps.Push(((RefUpdate(branch, restored.new, None),),)))
        if not (context.dry_run or objects.present(context.clone, [restored.new])):
            context.transport.fetch([restored.new])
        Applier(context, "land").apply(repository, plan)
        note = f"#{pull.number} targets {new_base} now. Rebase it, and have it reviewed again."
        notes = () if context.dry_run else (note,)
        return Report((ReportRow(Summary.of_pull(pull), "reopened"),), notes)

    with clone_lock(context, "land", while_paused=True):
        return until_settled(context, attempt)
