"""The `Differential Revision:` field of a commit message or a PR body."""

import re
from dataclasses import dataclass

from stacktool.model.text import drop_lines, split_lines

_LABEL = re.compile(r" ?differential[ \t]+revision[ \t]*:(.*)", re.IGNORECASE)
_VALUE = re.compile(
    r"\[D([0-9]{1,12})\]\(\S*\)|(?:https?://\S+/)?D([0-9]{1,12})/?", re.IGNORECASE | re.ASCII
)


@dataclass(frozen=True)
class RevisionField:
    id: str
    spelling: str
    line_numbers: tuple[int, ...]


def parse_revision(text: str) -> str | None:
    """`D123` from a bare id, a URL or a Markdown link."""
    match = _VALUE.fullmatch(text.strip())
    return f"D{int(match[1] or match[2])}" if match else None


def revision_fields(text: str) -> list[RevisionField]:
    lines = [line.rstrip() for line in split_lines(text)]
    fields = []
    for number, line in enumerate(lines):
        if not (label := _LABEL.fullmatch(line)):
            continue
        if revision := parse_revision(label[1]):
            fields.append(RevisionField(revision, line, (number,)))
        elif not label[1] and (revision := parse_revision("".join(lines[number + 1 : number + 2]))):
            spelling = f"{line}\n{lines[number + 1]}"
            fields.append(RevisionField(revision, spelling, (number, number + 1)))
    return fields


def without_revisions(text: str, keep: int = 0) -> str:
    """The text without its revision fields, except for the first `keep` of them."""
    numbers = [number for field in revision_fields(text)[keep:] for number in field.line_numbers]
    return "".join(drop_lines(split_lines(text), numbers))
