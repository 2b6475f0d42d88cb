"""The title, description and stack list that each PR of a stack should have."""

from collections.abc import Mapping
from functools import cached_property

from stacktool.changes import policy
from stacktool.changes.change import Change
from stacktool.changes.text_base import find_baseline
from stacktool.context import Context
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.text_merge import PullText, TextIntent, WantedText
from stacktool.model.text import digest
from stacktool.submit.dropped import DroppedPulls
from stacktool.submit.selection import Selection


class WantedTexts:
    """Builds the title and description that a commit's PR should have."""

    def __init__(self, context: Context, selection: Selection) -> None:
        self._context = context
        self._selection = selection

    def of(self, change: Change, source: str) -> WantedText:
        """`source` is the commit that holds this message on GitHub."""
        text = PullText.of_message(change.message).cut_to_fit()
        overwrite = self._selection.options.overwrite_text
        marker = change.pull.body.marker if change.pull else None
        was_bodiless = marker is not None and marker.description == digest("")
        needs_template = not text.description and (overwrite or not was_bodiless)
        revision = next(iter(change.message.revisions), None)
        template = self._template if needs_template else ""
        return WantedText(
            text, revision, source, template, overwrite, self._selection.remembered_base
        )

    @cached_property
    def _template(self) -> str:
        return policy.pull_template(self._context.clone, self._selection.stack.local.trunk)


def stack_list(selection: Selection, dropped: DroppedPulls) -> tuple[int, ...]:
    """The PRs to list, bottom first."""
    pulls = [*(change.pull for change in selection.in_stack_list), *dropped.above]
    return tuple(pull.number for pull in pulls if pull)


def text_intents(
    context: Context, selection: Selection, commits: Mapping[str, Commit], dropped: DroppedPulls
) -> dict[int, TextIntent]:
    """By PR. `commits` is the stack after this submit, by each commit's present id."""
    if not selection.stack.repository.viewer_can_push:
        return {}
    numbers, wanted_texts = stack_list(selection, dropped), WantedTexts(context, selection)
    intents = {}
    for change in selection.in_stack_list:
        assert change.pull
        orig = change.branches.orig if change.branches else None
        source = orig if change.commit.oid in selection.skipped else commits[change.commit.oid]
        wanted = None
        if source and selection.controls_pull(change):
            wanted = wanted_texts.of(change, source.oid)
        rows = () if selection.is_direct(change) else numbers
        baseline = find_baseline(context, change, change.pull)
        intents[change.pull.number] = TextIntent(baseline, wanted, rows)
    return intents
