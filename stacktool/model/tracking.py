"""The trailers that tie a commit to its pull request, in every spelling."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from stacktool.model.layout import Slot, is_branch_name
from stacktool.model.patterns import pattern
from stacktool.model.remote import PullLink, RepoId, parse_pull_url
from stacktool.model.text import format_fields, parse_fields

STAMP_VERSION = 1

_SOURCE_ID = pattern(r"ghstack-source-id: (\S+)")
_COMMENT_ID = pattern(r"ghstack-comment-id: ([0-9]+)")
_LINK = pattern(r"(?:Pull-Request|Pull-Request-resolved|Pull Request resolved): +(\S+)")
_HOSTLESS_LINK = pattern(r"gh-metadata: ([\w.-]+) ([\w.-]+) ([1-9][0-9]{0,8}) gh/\S+")
_STAMP = pattern(r"Stacktool-Change: v([0-9]{1,4}) (.*)")


@dataclass(frozen=True)
class Stamp:
    """Our own trailer. docs/formats.md describes its fields."""

    id: str
    slot: Slot | None = None
    text: str | None = None
    on: str | None = None
    base: str | None = None
    synced: str | None = None
    version: int = STAMP_VERSION

    @classmethod
    def parse(cls, line: str) -> Self | None:
        if not (match := _STAMP.fullmatch(line)):
            return None
        fields = parse_fields(match[2])
        base = fields.get("base", "")
        return cls(
            id=fields.get("id", ""),
            slot=Slot.parse(fields.get("at", "")),
            text=fields.get("text"),
            on=fields.get("on"),
            base=base if is_branch_name(base) else None,
            synced=fields.get("synced"),
            version=int(match[1]),
        )

    @staticmethod
    def new_id() -> str:
        return os.urandom(6).hex()

    def __str__(self) -> str:
        fields = format_fields(
            id=self.id, at=self.slot, text=self.text, on=self.on, base=self.base, synced=self.synced
        )
        return f"Stacktool-Change: v{self.version} {fields}"


def tree_mark(tree: str) -> str:
    """A tree's id as the stamp records it."""
    return tree[:10]


@dataclass(frozen=True)
class Claim:
    """One run of tracking trailers. A squash or a quotation leaves several in a message."""

    source_id: str | None = None
    comment_id: str | None = None
    link: PullLink | None = None
    link_line: str | None = None
    stamp: Stamp | None = None
    line_numbers: tuple[int, ...] = ()

    @property
    def is_full(self) -> bool:
        """Written by a stacking tool, as opposed to a bare link that anyone may quote."""
        return self.source_id is not None or self.stamp is not None

    @property
    def recorded(self) -> Stamp:
        """The stamp, or a blank one where ghstack wrote the trailers."""
        return self.stamp or Stamp("")

    def linked_to(self, link: PullLink) -> Self:
        """An existing link keeps its spelling, which older tools may depend on."""
        if self.link is not None:
            return self
        line = f"Pull-Request: {link.repo.pull_url(link.number)}"
        return replace(self, link=link, link_line=line)

    def trailers(self) -> list[str]:
        lines = [
            self.source_id and f"ghstack-source-id: {self.source_id}",
            self.comment_id and f"ghstack-comment-id: {self.comment_id}",
            self.link_line,
            self.stamp and str(self.stamp),
        ]
        return [line for line in lines if line]


def find_claims(lines: Sequence[str]) -> tuple[Claim, ...]:
    """Group adjacent tracking lines that stand in the order in which tools write them."""
    claims: list[Claim] = []
    last_rank = 0
    for number, line in enumerate(lines):
        if number == 0 or not (found := _read_line(line.rstrip(), number)):
            continue
        rank, claim = found
        if claims and claims[-1].line_numbers[-1] == number - 1 and rank > last_rank:
            claims[-1] = _joined(claims[-1], claim)
        else:
            claims.append(claim)
        last_rank = rank
    return _with_stray_source_id_joined(claims)


def _read_line(line: str, number: int) -> tuple[int, Claim] | None:
    here = (number,)
    if match := _SOURCE_ID.fullmatch(line):
        return 0, Claim(source_id=match[1], line_numbers=here)
    if match := _COMMENT_ID.fullmatch(line):
        return 1, Claim(comment_id=match[1], line_numbers=here)
    if (match := _LINK.fullmatch(line)) and (link := parse_pull_url(match[1])):
        return 2, Claim(link=link, link_line=line, line_numbers=here)
    if match := _HOSTLESS_LINK.fullmatch(line):
        link = PullLink(RepoId("", match[1], match[2]), int(match[3]))
        return 2, Claim(link=link, link_line=line, line_numbers=here)
    if stamp := Stamp.parse(line):
        return 3, Claim(stamp=stamp, line_numbers=here)
    return None


def _joined(*claims: Claim) -> Claim:
    return Claim(
        next((claim.source_id for claim in claims if claim.source_id), None),
        next((claim.comment_id for claim in claims if claim.comment_id), None),
        next((claim.link for claim in claims if claim.link), None),
        next((claim.link_line for claim in claims if claim.link_line), None),
        next((claim.stamp for claim in claims if claim.stamp), None),
        tuple(sorted(number for claim in claims for number in claim.line_numbers)),
    )


def _with_stray_source_id_joined(claims: list[Claim]) -> tuple[Claim, ...]:
    """Importers and editors move the lines of one claim apart. They still belong together."""
    sources = sum(claim.source_id is not None for claim in claims)
    links = sum(claim.link is not None for claim in claims)
    stamps = [claim.stamp for claim in claims if claim.stamp]
    # A stamp beside its source id and without a link is whole: its PR is not linked yet.
    awaits_link = any(claim.stamp and claim.source_id and not claim.link for claim in claims)
    if len(claims) < 2 or sources > 1 or links > 1 or len(stamps) > 1 or awaits_link:
        return tuple(claims)
    return (_joined(*claims),)
