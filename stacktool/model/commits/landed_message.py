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
        title = " ".join(_harmless(self.title).split()).removesuffix(f" (#{self.number})")
        return f"{title} (#{self.number})"

    def body(self, style: str) -> str:
        paragraphs = self._phabricator() if style == "phabricator" else self._plain()
        return "\n\n".join(filter(None, paragraphs))

    def whole(self, style: str) -> str:
        return f"{self.subject}\n\n{self.body(style)}\n"

    def _plain(self) -> list[str]:
        own = [f"Pull-Request: {self.url}", *(f"Reviewed-by: {name}" for name in self.reviewers)]
        revision = _field(Label.REVISION, self.revision)
        return [self._defused(self.text), revision, "\n".join([*own, *self._trailers()])]

    def _phabricator(self) -> list[str]:
        segments = parse_segments(self.text, has_title=False)
        plan = "\n\n".join(s.value for s in segments if s.label is Label.TEST_PLAN)
        rest = "".join(
            s.text[len(s.lead) :] if s.label is Label.SUMMARY else s.text
            for s in segments
            if s.label is not Label.TEST_PLAN
        )
        return [
            f"{Label.SUMMARY}:\n{self._defused(rest)}".rstrip(),
            _field(Label.PULL_REQUEST, self.url),
            _field(Label.TEST_PLAN, self._defused(plan)),
            _field(Label.REVIEWED_BY, ", ".join(self.reviewers)),
            _field(Label.REVISION, self.revision),
            _field(Label.PULLED_BY, self.importer),
            "\n".join(self._trailers()),
        ]

    def _trailers(self) -> list[str]:
        waivers = (f"{WAIVED}: {' '.join(_harmless(words).split())}" for words in self.waivers)
        return [*map(_harmless, self.credits), *waivers, str(self.note)]

    def _defused(self, text: str) -> str:
        lines = normalize(_harmless(text)).split("\n")
        return "\n".join(_defused(line, not self.note.is_unproven) for line in lines)


def is_reserved(line: str) -> bool:
    return _RESERVED.match(line) is not None


def _defused(line: str, may_revert: bool) -> str:
    """Quoted for the ledger, and with its label broken for the tools that search anywhere."""
    if field := _RESERVED.match(line):
        is_allowed = may_revert and field["reverts"]
        return line if is_allowed else f"> {field[0].strip()} (quoted){line[field.end() :]}"
    relation = None if may_revert else read_relation(Message(f"Title\n\n{line[:2000]}"))
    is_claim = relation and not all(reference.is_hearsay for reference in relation.references)
    return f"> {line}" if is_claim else line


def _harmless(text: str) -> str:
    """A lone CR starts a line for some readers, and git takes no NUL."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    return lines.replace("\0", "").replace(POISON, POISON[1:-1])


def _field(label: Label, value: str | None) -> str:
    if not value:
        return ""
    return f"{label}:\n{value}" if "\n" in value else f"{label}: {value}"
