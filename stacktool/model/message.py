"""A commit message. Edits leave every other byte as it was."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from stacktool.model.layout import POISON
from stacktool.model.revision import RevisionField, revision_fields, without_revisions
from stacktool.model.text import digest, drop_lines, is_blank, normalize, readable, split_lines
from stacktool.model.tracking import Claim, find_claims

_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:")
_WRITTEN_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
_CREDIT = re.compile(r"(?:[a-z]+(?:-[a-z]+)*-by|change-id)[ \t]*:", re.IGNORECASE)
_REVERT_TITLE = re.compile(r'(?:Revert|Reapply|Back out) "|Revert D[0-9]|Partial revert ')
_REVERTED_COMMIT = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)


@dataclass(frozen=True)
class Message:
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        return find_claims(self.lines)

    @cached_property
    def _title_line(self) -> int:
        return next((number for number, line in enumerate(self.lines) if not is_blank(line)), 0)

    @property
    def title(self) -> str:
        return readable(self.lines[self._title_line]).strip() if self.lines else ""

    @cached_property
    def description(self) -> str:
        """The prose below the title, without tracking, credit trailers or the revision."""
        prose = self.without(claim for claim in self.claims if claim.is_full)
        lines = drop_lines(prose.lines, prose._credit_lines())
        return normalize(without_revisions("".join(lines[self._title_line + 1 :])))

    @cached_property
    def revisions(self) -> list[RevisionField]:
        return revision_fields(readable("".join(self.lines[self._title_line + 1 :])))

    @cached_property
    def digest(self) -> str:
        """Names the author's words, whatever the tracking trailers say."""
        return digest(normalize(self.without(self.claims).text))

    @property
    def is_poisoned(self) -> bool:
        return POISON in self.text

    @property
    def revert_marks(self) -> frozenset[str]:
        """What says that this commit reverts another, whose message it may quote."""
        titles = [self.title] if _REVERT_TITLE.match(self.title) else []
        return frozenset(titles + _REVERTED_COMMIT.findall(self.text))

    def without(self, claims: Iterable[Claim]) -> Self:
        numbers = [number for claim in claims for number in claim.line_numbers]
        return type(self)("".join(drop_lines(self.lines, numbers))) if numbers else self

    def with_trailers(self, trailers: Iterable[str]) -> Self:
        """Add lines so that git reads them, and those already there, as trailers."""
        added = [f"{trailer}\n" for trailer in trailers]
        if not added:
            return self
        end = self._last_paragraph().stop
        above = "".join(self.lines[:end])
        above += "" if above.endswith("\n") else "\n"
        above += "" if self._trailer_block() else "\n"
        return type(self)(above + "".join(added + self.lines[end:]))

    def with_title(self, title: str) -> Self:
        lines = list(self.lines) or ["\n"]
        old = lines[self._title_line]
        lines[self._title_line] = title + old[len(old.rstrip("\r\n")) :]
        return type(self)("".join(lines))

    def with_description(self, description: str, revision: str | None) -> Self:
        """Replace the prose and the revision field. Credit and tracking trailers stay."""
        full_claims = [claim for claim in self.claims if claim.is_full]
        prose = self.without(full_claims)
        trailers = [prose.lines[number].rstrip("\r\n") for number in prose._credit_lines()]
        trailers += [line for claim in full_claims for line in claim.trailers()]
        title = self.lines[self._title_line].rstrip("\r\n")
        paragraphs = [part for part in (title, description, revision) if part]
        return type(self)("\n\n".join(paragraphs) + "\n").with_trailers(trailers)

    def _last_paragraph(self) -> range:
        end = len(self.lines)
        while end and is_blank(self.lines[end - 1]):
            end -= 1
        start = end
        while start and not is_blank(self.lines[start - 1]):
            start -= 1
        return range(start, end)

    def _trailer_block(self) -> range:
        """The last paragraph, if git would read trailers from it."""
        paragraph = self._last_paragraph()
        if paragraph.start <= self._title_line or self.lines[paragraph.start][0] in " \t":
            return range(0)
        entries = [self.lines[number] for number in paragraph if self.lines[number][0] not in " \t"]
        trailers = sum(bool(_TRAILER.match(e) or e.startswith(_WRITTEN_BY_GIT)) for e in entries)
        has_git_trailer = any(entry.startswith(_WRITTEN_BY_GIT) for entry in entries)
        if trailers == len(entries) or (has_git_trailer and trailers * 4 >= len(entries)):
            return paragraph
        return range(0)

    def _credit_lines(self) -> list[int]:
        """Trailers such as `Co-authored-by`, which belong to the commit and not to the PR."""
        paragraph = self._last_paragraph()
        numbers: list[int] = []
        for number in paragraph if paragraph.start > self._title_line else ():
            line = self.lines[number]
            continues = line[0] in " \t" and numbers[-1:] == [number - 1]
            if continues or _CREDIT.match(line):
                numbers.append(number)
        return numbers
