"""What each commit wants its pull request to say."""

from functools import cached_property

from stacktool.changes import policy
from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.model.pulls.text_merge import PullText, WantedText
from stacktool.model.text import digest
from stacktool.submit.selection import Selection


class WantedTexts:
    """Builds the title and description that a commit's PR should have."""

    def __init__(self, context: Context, selection: Selection) -> None:
        self._context = context
        self._selection = selection

    def of(self, change: Change, source: str) -> WantedText:
        """`source` is the commit that holds these words on GitHub."""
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
        return policy.pull_template(self._context.clone, self._selection.stack.stack.trunk)
