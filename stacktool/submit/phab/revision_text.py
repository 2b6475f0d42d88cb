"""From a commit message to the texts and reviewers that Phabricator accepts."""

import re
from collections.abc import Collection, Iterable

from stacktool.model.commits.fields import Label, parse_segments
from stacktool.model.commits.message import Message
from stacktool.model.revisions.ids import parse_revisions
from stacktool.model.text import normalize, split_lines
from stacktool.phabricator.values import SUMMARY, TEST_PLAN, TITLE, Texts

NO_TEST_PLAN = "None given."
_TITLE_BYTES = 250
_PULL_LINE = re.compile(r"^Pull Request: https?://\S+/pull/[0-9]+$", re.MULTILINE)


def revision_texts(message: Message, pull_url: str | None, stack: Collection[str] = ()) -> Texts:
    """`stack` has the ids whose order the commits decide, whatever `Depends on` says."""
    title, overflow = _cut(message.title or "Untitled")
    named = (
        found for value in message.values(Label.DEPENDS_ON) for found in parse_revisions(value)
    )
    dependencies = ", ".join(revision for revision in named if revision not in stack)
    prose = [overflow, message.summary, dependencies and f"Depends on {dependencies}"]
    summary = [*map(indent_field_lines, prose), pull_url and f"Pull Request: {pull_url}"]
    return {
        TITLE: title,
        SUMMARY: "\n\n".join(filter(None, summary)),
        TEST_PLAN: indent_field_lines("\n\n".join(filter(None, message.values(Label.TEST_PLAN))))
        or NO_TEST_PLAN,
    }


def without_pull_line(summary: str) -> str:
    return normalize(_PULL_LINE.sub("", normalize(summary)))


def reviewer_names(message: Message) -> list[str]:
    words = " ".join(message.values(Label.REVIEWERS)).replace(",", " ").split()
    return as_phabricator_names(words)


def as_phabricator_names(words: Iterable[str]) -> list[str]:
    """`@user` or `#project`, with `!` after one who blocks. A GitHub team stands for a project."""
    names = []
    for word in words:
        is_project = word.startswith("#") or "/" in word
        names.append(("#" if is_project else "@") + word.rpartition("/")[2].lstrip("@#").lower())
    return names


def _cut(title: str) -> tuple[str, str]:
    """As Phabricator does with a commit message: the rest of a long title opens the summary."""
    if len(title.encode()) <= _TITLE_BYTES:
        return title, ""
    kept = title.encode()[: _TITLE_BYTES - 3].decode(errors="ignore")
    return f"{kept}...", f"...{title[len(kept) :]}"


def indent_field_lines(text: str) -> str:
    """Indent each line that would pass for a field, since a label counts only in column 0."""

    def is_labelled(line: str) -> bool:
        label = parse_segments(line, has_title=False)[0].label
        return label not in (None, Label.DEPENDS_ON) and not line.startswith(" ")

    return "".join(" " * is_labelled(line) + line for line in split_lines(text))
