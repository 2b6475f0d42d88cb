"""The route for a trunk that an importer or another bot owns: ask it, and watch."""

from collections.abc import Sequence

from stacktool.changes.comments import MarkedComment, is_posted_once
from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land.comments import waiver_remarks
from stacktool.land.message import MessageBuilder
from stacktool.land.routes.choose import EXTERNAL, RoutePlan
from stacktool.model.settings.config import CONFIG_FILE
from stacktool.plan import steps


class ByHandoff:
    name = EXTERNAL

    def __init__(self, context: Context) -> None:
        self._context = context

    def plan(
        self,
        stack_verdict: StackVerdict,
        verdicts: Sequence[PullVerdict],
        wordings: Sequence[MessageBuilder],
    ) -> RoutePlan:
        repository, trunk = stack_verdict.repository, stack_verdict.trunk.name
        comment, label = stack_verdict.config.handoff
        if not (comment or label):
            why = (
                "is made of exported commits"
                if stack_verdict.config.via == "auto"
                else "is external"
            )
            raise ConfigError(
                f"{trunk} {why}, and nothing says how to ask its owner to land a PR.",
                f"Set `comment` or `label` under [land.external] in {CONFIG_FILE} on {trunk}. "
                "If nothing else owns that branch, set land.via instead.",
            )
        remarks = [
            remark
            for verdict, wording in zip(verdicts, wordings, strict=True)
            for remark in waiver_remarks(stack_verdict, verdict, wording.message.waivers)
        ]
        if comment:  # A bot lands all that is below the PR, so it is asked only once.
            top = verdicts[-1]
            remarks.append(
                MarkedComment(top.pull, f"handed over {top.remote_change.head.oid}", comment)
            )
        due = tuple(r for r in remarks if not is_posted_once(self._context, repository, r))
        labelling = [
            steps.AddLabels(verdict.number, (label,))
            for verdict in verdicts
            if label
            and label.lower()
            not in map(str.lower, self._context.github.labels(repository.id, verdict.number))
        ]
        return RoutePlan(
            [*labelling, *([steps.PostOnce(due)] if due else [])],
            waits_for=awaited(verdicts, trunk),
        )


def awaited(verdicts: Sequence[PullVerdict], trunk: str) -> str:
    return f"#{verdicts[0].number} to appear on {trunk}"
