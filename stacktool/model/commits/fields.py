"""One lossless reading of git trailers, Phabricator's fields and the export dialect.

A text is cut into segments which, joined, are that text again.
"""

import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from stacktool.model.commits import trailers
from stacktool.model.revisions.ids import parse_revisions
from stacktool.model.text import drop_lines, is_blank, split_lines


class Label(StrEnum):
    """The label of a field in a commit message, in its usual spelling."""

    TITLE = "Title"
    SUMMARY = "Summary"
    TEST_PLAN = "Test Plan"
    REVERT_PLAN = "Revert Plan"
    CONFLICTS = "Conflicts"
    REVIEWERS = "Reviewers"
    REVIEWED_BY = "Reviewed By"
    AUDITORS = "Auditors"
    SUBSCRIBERS = "Subscribers"
    PROJECT_TAGS = "Project Tags"
    TASKS = "Maniphest Tasks"
    BLAME_REVISION = "Blame Revision"
    JIRA_ISSUES = "JIRA Issues"
    SVN_ID = "git-svn-id"
    REVISION = "Differential Revision"
    DEPENDS_ON = "Depends on"
    PULLED_BY = "Pulled By"
    APPROVED_BY = "Approved by"
    PULL_REQUEST = "Pull Request resolved"
    X_LINK = "X-link"
    SHIPIT_ID = "fbshipit-source-id"
    ORIGINAL_CHANGESET = "Original commit changeset"
    ORIGINAL_DIFF = "Original Phabricator Diff"
    SOURCE_ID = "ghstack-source-id"
    COMMENT_ID = "ghstack-comment-id"
    CHANGE_TRAILER = "Stacktool-Change"


_ALIASES = {
    Label.TEST_PLAN: ["Testplan", "Tested", "Tests"],
    Label.REVIEWERS: ["Reviewer"],
    Label.AUDITORS: ["Auditor"],
    Label.SUBSCRIBERS: ["CC", "CCs", "Subscriber"],
    Label.PROJECT_TAGS: ["Tag", "Tags", "Project", "Projects"],
    Label.TASKS: ["Task", "Tasks", "Maniphest Task"],
    Label.BLAME_REVISION: ["Blame Rev"],
    Label.JIRA_ISSUES: ["JIRA", "JIRA Issue"],
    Label.PULL_REQUEST: ["Pull-Request", "Pull-Request-resolved"],
}
_BY_NAME = {name.lower(): label for label in Label for name in [label, *_ALIASES.get(label, [])]}
# These own every line up to the next label. The others have one line.
_BLOCKS = {Label.SUMMARY, Label.TEST_PLAN, Label.REVERT_PLAN, Label.CONFLICTS}
# Exports put these on the line of `Summary:` itself.
_AFTER_SUMMARY = {Label.PULL_REQUEST, Label.X_LINK, Label.ORIGINAL_CHANGESET, Label.ORIGINAL_DIFF}
_CLOSING = {Label.SOURCE_ID, Label.CHANGE_TRAILER, Label.SHIPIT_ID, Label.PULLED_BY}

_LABELLED = re.compile(r"( {0,3})([A-Za-z][A-Za-z \t-]{0,40}):[ \t]*")
_DEPENDS_ON = re.compile(r"depends on[ \t]+(?=\[?d[0-9]|https?://)", re.IGNORECASE)
_FENCE = re.compile(r"(?:[A-Za-z ]{1,30}:)? {0,3}(?:```[^`]*+\Z|~~~)")


class Segment(NamedTuple):
    """A field, a git trailer (it has a lead but no label), or plain text (it has neither)."""

    text: str
    lines: range
    label: Label | None = None
    lead: str = ""  # the label as it was written, with its colon and spaces
    shares_line: bool = False

    @property
    def value(self) -> str:
        return self.text[len(self.lead) :].strip()


def parse_segments(text: str, *, has_title: bool = True) -> list[Segment]:
    lines = split_lines(text)
    first = trailers.title_line(lines) + 1 if has_title else 0
    quoted = _fenced_lines(lines) if "```" in text or "~~~" in text else set()
    labels = [
        None if number < first or number in quoted else _read_label(line)
        for number, line in enumerate(lines)
    ]
    closing = trailers.trailer_block(lines) if has_title else range(0)
    segments: list[Segment] = []

    def take(start: int, end: int, label: Label | None = None, lead: str = "") -> None:
        if start < end:
            segments.append(Segment("".join(lines[start:end]), range(start, end), label, lead))

    def ends_block(number: int) -> bool:
        is_credit = number in closing and trailers.CREDIT.match(lines[number])
        return bool(labels[number] or is_credit or (closing and number == closing.start))

    plain = number = min(first, len(lines))
    take(0, plain)
    while number < len(lines):
        line, found, end = lines[number], labels[number], number + 1
        trailer = trailers.TRAILER.match(line) if number in closing and not found else None
        if not (found or trailer):
            number = end
            continue
        take(plain, number)
        label, lead = found or (None, line[: trailer.end() if trailer else 0])
        inner = _read_label(line[len(lead) :]) if label is Label.SUMMARY else None
        if inner and inner[0] in _AFTER_SUMMARY:
            here = range(number, end)
            segments.append(Segment(lead, here, label, lead))
            segments.append(Segment(line[len(lead) :], here, *inner, shares_line=True))
        else:
            if label in _BLOCKS:
                end = next((n for n in range(end, len(lines)) if ends_block(n)), len(lines))
                while is_blank(lines[end - 1]):
                    end -= 1
            elif label and is_blank(line[len(lead) :]):
                end = _end_of_value_below(lines, labels, number, label)
            elif label is None:
                while end in closing and lines[end][0] in " \t" and not labels[end]:
                    end += 1
            take(number, end, label, lead)
        plain = number = end
    take(plain, len(lines))
    return segments


def without_quotations(text: str) -> str:
    lines = split_lines(text)
    fenced = _fenced_lines(lines)
    return "".join(s for n, s in enumerate(lines) if n not in fenced and s.lstrip()[:1] != ">")


def without_segments(text: str, unwanted: Collection[Segment]) -> str:
    lines = split_lines(text)
    for segment in unwanted:
        if segment.shares_line:
            line = lines[segment.lines.start]
            lines[segment.lines.start] = line.removesuffix(segment.text) + _ending(line)
    numbers = [n for segment in unwanted if not segment.shares_line for n in segment.lines]
    return "".join(drop_lines(lines, numbers))


def with_field(text: str, label: Label, value: str | None) -> str:
    """Set a field of a message, or with None remove it. Repeats of it are removed."""
    found = [segment for segment in parse_segments(text) if segment.label is label]
    text = without_segments(text, found if value is None else found[1:])
    if value is None:
        return text
    segments = parse_segments(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    value = value.replace("\r\n", "\n").replace("\n", newline)
    if not found:
        return _with_new_field(text, segments, f"{label}: {value}", newline)
    old = next(segment for segment in segments if segment.label is label)
    if old.value:
        before, _, after = old.text[len(old.lead) :].partition(old.value)
        new = old.lead + before + value + after
    else:
        # Without its line ending, this is a `Summary:` that shares its line with another field.
        new = f"{old.lead.rstrip()} {value}{_ending(old.text) or newline}"
    return "".join(new if segment is old else segment.text for segment in segments)


def _with_new_field(text: str, segments: Sequence[Segment], field: str, newline: str) -> str:
    """In a paragraph of its own, above the trailers so that git still finds them."""
    lines = split_lines(text)
    last = trailers.last_paragraph(lines)
    touching = [s for s in segments if s.lines.stop > last.start and s.lines.start < last.stop]
    is_tracking = (
        bool(last) and touching[0].lead != "" and any(s.label in _CLOSING for s in touching)
    )
    is_closing = bool(trailers.trailer_block(lines)) or is_tracking
    is_inside_field = any(s.label and s.lines.start < last.start for s in touching)
    end = last.stop
    if last and is_closing and not is_inside_field and touching[0].label not in _BLOCKS:
        end = trailers.last_paragraph(lines[: last.start]).stop
    above = "".join(lines[:end])
    above += "" if above.endswith("\n") else newline
    return "".join([above, newline, field, newline, *lines[end:]])


def _read_label(line: str) -> tuple[Label, str] | None:
    if match := _LABELLED.match(line):
        label = _BY_NAME.get(" ".join(match[2].lower().split()))
        # A label starts in column 0, but a stray space must not hide a revision.
        if label and (not match[1] or label is Label.REVISION):
            return label, match[0]
    if line[:1] in "Dd" and (match := _DEPENDS_ON.match(line)):
        return Label.DEPENDS_ON, match[0]
    return None


def _end_of_value_below(
    lines: Sequence[str], labels: Sequence[object], number: int, label: Label
) -> int:
    below = next((n for n in range(number + 1, len(lines)) if not is_blank(lines[n])), None)
    if below is None or labels[below]:
        return number + 1
    if label is Label.REVISION:
        return below + 1 if parse_revisions(lines[below]) else number + 1
    is_value = below == number + 1 and not trailers.CREDIT.match(lines[below])
    return below + 1 if is_value else number + 1


def _fenced_lines(lines: Sequence[str]) -> set[int]:
    """A label inside a code block is an example. A fence that never closes is no block."""
    fences = [number for number, line in enumerate(lines) if _FENCE.match(line)]
    pairs = zip(fences[::2], fences[1::2], strict=False)
    return {number for start, end in pairs for number in range(start + 1, end)}


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
