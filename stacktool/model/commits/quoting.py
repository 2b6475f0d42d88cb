"""Quoting text in a new commit message, so that its keywords and fields have no effect."""

import re

from stacktool.model.commits.fields import Label, parse_segments
from stacktool.model.pulls.layout import POISON
from stacktool.model.text import drop_lines, normalize, split_lines

_CLOSING = re.compile(
    r"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)"
    r"(?=(?:[\w.-]{1,100}/[\w.-]{1,100})?#[0-9]|GH-[0-9]|https?://\S{1,300}/(?:issues|pull)/[0-9])",
    re.IGNORECASE,
)
# Lines that say which change a commit is, who approved it and how it landed.
_RECORD = re.compile(
    r"(?:stacktool-[a-z]+|ghstack[- ][a-z-]+|gh-metadata|reviewed-by|change-id):", re.IGNORECASE
)
_ENDS_IN_A_NUMBER = re.compile(r"\((#[0-9]+)\)\s*\Z")
_REVERT_NOTE = "Stacktool-Revert:"
_CLAIMS_A_REVERT = re.compile(r"this\s+reverts\s+commit", re.IGNORECASE)
_OF_ONE_LANDING = {
    Label.REVIEWED_BY,
    Label.REVISION,
    Label.PULLED_BY,
    Label.APPROVED_BY,
    Label.PULL_REQUEST,
    Label.X_LINK,
    Label.SHIPIT_ID,
    Label.SVN_ID,
}


def without_closing_keywords(text: str) -> str:
    """GitHub closes an issue only where the keyword stands right in front of it."""
    return _CLOSING.sub(r"\1issue ", text)


def as_end_of_title(title: str) -> str:
    """A title that ends in `(#12)` would pass for that PR's own."""
    return _ENDS_IN_A_NUMBER.sub(r"(see \1)", title)


def as_prose(text: str) -> str:
    """Someone's own words, with each line that a tool would read as a field made a quotation."""
    text = normalize(text).replace(POISON, POISON[1:-1])
    fields = {s.lines.start for s in parse_segments(text, has_title=False) if s.label}
    lines = [
        f"> {line}" if n in fields or _RECORD.match(line) or _CLAIMS_A_REVERT.search(line) else line
        for n, line in enumerate(split_lines(text))
    ]
    return "".join(lines)


def description_of_landed(message: str) -> str:
    """Below the title, without the ids and approvals of that landing. Co-authors stay."""
    kept = (s.text for s in parse_segments(message)[1:] if s.label not in _OF_ONE_LANDING)
    lines = split_lines("".join(kept))
    records = [
        n for n, s in enumerate(lines) if _RECORD.match(s) and not s.startswith(_REVERT_NOTE)
    ]
    text = normalize("".join(drop_lines(lines, records)))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"\ASummary:\s*", "", text))
