"""Telling the original pull request, once."""

from stacktool.github.reads import Lookup
from stacktool.model.revert_notice import Notice
from stacktool.repo import steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.remarks import Remark, is_settled


def tell_original(context: Context, number: int | None, notice: Notice) -> list[str]:
    """Returns notes on what GitHub declined. The caller holds the lock."""

    def look_plan_apply(number: int) -> list[str]:
        survey = context.github.survey(context.remote.repo)
        survey.ask([Lookup(number)])
        repository, pull = survey.repository, survey.pulls[number]
        if pull is None:
            return [f"{repository.id.slug} has no pull request #{number} to tell."]
        remark = Remark(pull, notice.topic, notice.text)
        plan: list[steps.Step] = []
        if notice.label and notice.label not in context.github.labels(repository.id, number):
            plan.append(steps.AddLabels(number, (notice.label,)))
        if not is_settled(context, repository, remark):
            plan.append(steps.PostOnce((remark,)))
        applier = Applier(context, Journal(context), "revert")
        applier.apply(repository, plan)
        return applier.declined

    return until_settled(context, lambda: look_plan_apply(number)) if number else []
