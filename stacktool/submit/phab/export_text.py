"""A revision's text as a commit message in the export dialect, and as a pull request's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from stacktool.model import limits
from stacktool.model.commits.fields import Label
from stacktool.model.pulls.pull import PullEdit, PullRequest
from stacktool.model.revisions.field import without_revisions
from stacktool.model.text import digest, normalize
from stacktool.phabricator.values import SUMMARY, TEST_PLAN, TITLE, Revision
from stacktool.submit.phab.revision_text import NO_TEST_PLAN, indent_field_lines, without_pull_line

_MARKER = re.compile(r"^<!-- stacktool-export v1 title=(\w+) text=(\w+) -->\s*?$", re.MULTILINE)


@dataclass(frozen=True)
class ExportText:
    """A revision's title, summary and test plan, made safe for a commit and a PR."""

    title: str
    summary: str
    state: str
    url: str

    @classmethod
    def of(cls, revision: Revision, url: str) -> Self:
        def prose(text: str) -> str:
            return normalize(indent_field_lines(without_revisions(_MARKER.sub("", text))))

        texts = {name: normalize(text.replace("\0", "")) for name, text in revision.texts.items()}
        plan = "" if texts[TEST_PLAN] == NO_TEST_PLAN else prose(texts[TEST_PLAN])
        title = " ".join(texts[TITLE].split())
        return cls(title, prose(without_pull_line(texts[SUMMARY])), plan, url)

    def message(self, reviewed_by: Sequence[str]) -> str:
        fields = [
            _field(Label.SUMMARY, self.summary),
            _field(Label.TEST_PLAN, self.state),
            _field(Label.REVIEWED_BY, ", ".join(reviewed_by)),
            _field(Label.REVISION, self.url),
        ]
        return "\n\n".join(filter(None, [self.title, *fields])) + "\n"

    @property
    def body(self) -> str:
        return _marked(self._description, digest(self.title), digest(self._description))

    def edit(self, pull: PullRequest) -> tuple[PullEdit | None, bool]:
        """Keeps what was edited on the web. Also says whether that holds back newer text."""
        marker = _MARKER.search(pull.raw_body)
        now = (pull.title, normalize(_MARKER.sub("", pull.raw_body)))
        texts, digests, holds_back = [], [], False
        for ours, theirs, last in zip(
            (self.title, self._description),
            now,
            marker.groups() if marker else ("", ""),
            strict=True,
        ):
            follows = theirs == ours or digest(theirs) == last
            holds_back |= not follows and digest(ours) != last
            texts.append(ours if follows else theirs)
            digests.append(digest(ours) if follows else last)
        if marker is None or (tuple(texts), tuple(digests)) == (now, marker.groups()):
            return None, holds_back
        title = None if texts[0] == pull.title else texts[0]
        return PullEdit(pull, title, _marked(texts[1], *digests)), holds_back

    @property
    def _description(self) -> str:
        prose = "\n\n".join(filter(None, [self.summary, _field(Label.TEST_PLAN, self.state)]))
        if len(prose) > limits.DESCRIPTION_LENGTH:
            prose = f"{prose[: limits.DESCRIPTION_LENGTH]}\n\n(Cut here. The commit has the rest.)"
        return normalize(f"{prose}\n\n{_field(Label.REVISION, self.url)}")


def _field(label: Label, value: str) -> str:
    below = "\n" in value or value.startswith(" ")
    return value and f"{label}:" + ("\n" if below else " ") + value


def _marked(description: str, title_digest: str, text_digest: str) -> str:
    return (
        f"{description}\n\n<!-- stacktool-export v1 title={title_digest} text={text_digest} -->\n"
    )
