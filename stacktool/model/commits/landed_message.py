"""The message of a landed commit. Only `land` may say what it is and who reviewed it."""

import re
from dataclasses import dataclass

from stacktool.model.commits.fields import Label, parse_segments
from stacktool.model.commits.landing_note import WAIVED, LandingNote
from stacktool.model.commits.message import Message
from stacktool.model.pulls.layout import POISON
from stacktool.model.reverts.relation import read_relation
from stacktool.model.text import normalize

_RESERVED = re.compile(
    r"[ \t]*(?:summary[ \t]*:[ \t]*)?(?:"
    r"differential[ \t]+revision|(?:reviewed|approved|pulled|acked)[ \t-]+by"
    r"|pull[ \t-]+request(?:[ \t-]+resolved)?|x-link|gh-metadata|ghstack[ -][a-z-]+"
    r"|fbshipit-source-id|(?:piper|git)origin-revid"
    r"|(?P<reverts>original[ \t]+(?:commit[ \t]+changeset|phabricator[ \t]+diff)"
    r"|stacktool-(?:revert|reland|backport))|stacktool-[a-z]+"
    r")(?=[ \t]*:)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LandedMessage:
    """The parts of the message that `land` writes, in either style."""

    title: str
    number: int
    url: str
    text: str
    revision: str | None
    reviewers: tuple[str, ...]
    credits: tuple[str, ...]  # whole trailers
    importer: str | None
    waivers: tuple[str, ...]
    note: LandingNote

    @property
    def subject(self) -> str:
        title = " ".join(_sanitized(self.title).split()).removesuffix(f" (#{self.number})")
        return f"{title} (#{self.number})"

    def body(self, style: str) -> str:
        paragraphs = self._phabricator() if style == "phabricator" else self._plain()
        return "\n\n".join(filter(None, paragraphs))

    def whole(self, style: str) -> str:
        return f"{self.subject}\n\n{self.body(style)}\n"

    def _plain(self) -> list[str]:
        own = [f"Pull-Request: {self.url}", *(f"Reviewed-by: {name}" for name in self.reviewers)]
        revision = _field(Label.REVISION, self.revision)
        return [self._with_fields_quoted(self.text), revision, "\n".join([*own, *self._trailers()])]

    def _phabricator(self) -> list[str]:
        segments = parse_segments(self.text, has_title=False)
        plan = "\n\n".join(s.value for s in segments if s.label is Label.TEST_PLAN)
        rest = "".join(
            s.text[len(s.lead) :] if s.label is Label.SUMMARY else s.text
            for s in segments
            if s.label is not Label.TEST_PLAN
        )
        return [
            f"{Label.SUMMARY}:\n{self._with_fields_quoted(rest)}".rstrip(),
            _field(Label.PULL_REQUEST, self.url),
            _field(Label.TEST_PLAN, self._with_fields_quoted(plan)),
            _field(Label.REVIEWED_BY, ", ".join(self.reviewers)),
            _field(Label.REVISION, self.revision),
            _field(Label.PULLED_BY, self.importer),
            "\n".join(self._trailers()),
        ]

    def _trailers(self) -> list[str]:
        waivers = (f"{WAIVED}: {' '.join(_sanitized(words).split())}" for words in self.waivers)
        return [*map(_sanitized, self.credits), *waivers, str(self.note)]

    def _with_fields_quoted(self, text: str) -> str:
        lines = normalize(_sanitized(text)).split("\n")
        return "\n".join(_with_fields_quoted(line, not self.note.is_unproven) for line in lines)


def is_reserved(line: str) -> bool:
    return _RESERVED.match(line) is not None


def is_revert_field(line: str) -> bool:
    """Reserved, unless the diff bears the revert out."""
    return bool((field := _RESERVED.match(line)) and field["reverts"])


def _with_fields_quoted(line: str, may_revert: bool) -> str:
    """Quote a line that only `land` may write, and break its label for tools that ignore quotes."""
    if field := _RESERVED.match(line):
        is_allowed = may_revert and field["reverts"]
        return line if is_allowed else f"> {field[0].strip()} (quoted){line[field.end() :]}"
    relation = None if may_revert else read_relation(Message(f"Title\n\n{line[:2000]}"))
    claims_revert = relation and not all(reference.is_hearsay for reference in relation.references)
    return f"> {line}" if claims_revert else line


def _sanitized(text: str) -> str:
    """A lone CR starts a line for some readers, and git takes no NUL."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    return lines.replace("\0", "").replace(POISON, POISON[1:-1])


def _field(label: Label, value: str | None) -> str:
    if not value:
        return ""
    return f"{label}:\n{value}" if "\n" in value else f"{label}: {value}"
