"""Telling the original pull request of its revert, reland or backport, in one comment."""

from stacktool.github.reads import Lookup, Survey
from stacktool.model.revert_notice import Notice
from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.remarks import Remark, is_current


def tell_original(context: Context, number: int | None, notice: Notice) -> list[str]:
    """Returns notes on what GitHub declined. The caller holds the lock."""
    applier = Applier(context, Journal(context), "revert")

    def look_plan_apply() -> None:
        survey = context.github.survey(context.remote.repo)
        if plan := plan_telling(context, survey, number, notice):
            applier.apply(survey.repository, plan)

    until_settled(context, look_plan_apply)
    return applier.declined


def plan_telling(
    context: Context, survey: Survey, number: int | None, notice: Notice
) -> list[steps.Step]:
    if number is None:
        return []
    survey.ask([Lookup(number)])
    if (pull := survey.pulls[number]) is None:
        return []
    repository, remark = survey.repository, Remark(pull, notice.topic, notice.text)
    minds_labels = notice.label or notice.outdated_labels
    labels = context.github.labels(repository.id, number) if minds_labels else set()
    plan: list[steps.Step] = []
    if notice.label and notice.label not in labels:
        plan.append(steps.AddLabels(number, (notice.label,)))
    plan += [steps.RemoveLabel(number, old) for old in notice.outdated_labels if old in labels]
    if not is_current(context, repository, remark):
        plan.append(steps.KeepCurrent((remark,)))
    return plan
