"""What a revert, a reland or a backport of ours declares. docs/reverting.md describes the field."""

import re
from collections.abc import Mapping, Set
from enum import StrEnum
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from stacktool.model.commits.commit import OID
from stacktool.model.commits.fields import Label, without_quotations
from stacktool.model.commits.message import Message
from stacktool.model.reverts.ranges import parse_runs, runs
from stacktool.model.text import drop_lines, format_fields, parse_fields, split_lines

_LOGIN = re.compile(r"[A-Za-z0-9_-]{1,100}(?:\[bot\])?")
_COMMENT = re.compile(r"https://[A-Za-z0-9.:-]{1,260}/[A-Za-z0-9_./-]{1,260}#[A-Za-z0-9_-]{1,60}")


class Requester(NamedTuple):
    """Who asked the bot for a revert, a reland or a backport, and where."""

    login: str
    comment: str  # its URL
    author: str | None = None  # of the PR whose change a reland brings back

    @classmethod
    def parse(cls, fields: Mapping[str, str]) -> Self | None:
        login, comment, author = (fields.get(key, "") for key in ("asker", "comment", "author"))
        if not _LOGIN.fullmatch(login):
            return None
        return cls(
            login,
            comment if _COMMENT.fullmatch(comment) else "",
            author if _LOGIN.fullmatch(author) else None,
        )

    @property
    def fields(self) -> dict[str, object]:
        return {"asker": self.login, "author": self.author, "comment": self.comment or None}

    @property
    def owners(self) -> tuple[str, ...]:
        """Those who may not approve it, just as nobody may approve a PR that they opened."""
        return tuple(dict.fromkeys(filter(None, [self.login, self.author])))

    def __str__(self) -> str:
        return f"Requested by {self.login}" + (f" in {self.comment}" if self.comment else "")


NOTE_VERSION = 1
CLASSES = ("nosignal", "ignoredsignal", "landrace", "weird", "ghfirst")

_FIELD = re.compile(r"^Stacktool-(Revert|Reland|Backport): v([0-9]{1,4}) (.*)$", re.MULTILINE)
_SEAL = re.compile(r"^(Stacktool-Revert: .* seal=)\w+", re.MULTILINE)
_PULL = re.compile(r"[1-9][0-9]{0,8}")
_REVISION = re.compile(r"D[0-9]{1,12}")
_COUNT = re.compile(r"[0-9]{1,6}")


class Action(StrEnum):
    """What a commit does with an earlier change."""

    REVERT = "Revert"
    RELAND = "Reland"
    BACKPORT = "Backport"


class Guards(NamedTuple):
    """The platform conditions behind which a revert puts the old code."""

    platform: str
    keeps_change: bool  # whether the platform keeps the change, or alone loses it
    conditions: tuple[tuple[str, str], ...]  # by syntax
    trim_blocks: bool = False

    @property
    def words(self) -> str:
        return f"{'except' if self.keeps_change else 'only'} on {self.platform}"


class RevertScope(NamedTuple):
    """Hunks are counted from 1 through all the files of the change."""

    hunks: Set[int]
    of: int
    left: int  # how many still stand afterwards, on any platform
    guards: Guards | None = None
    # Names the revert's own diff, so that a later amend shows. One edited by hand has none.
    seal: str | None = None

    @property
    def is_whole(self) -> bool:
        return len(self.hunks) == self.of and not self.left

    @property
    def fields(self) -> dict[str, object]:
        fields: dict[str, object] = {"hunks": runs(self.hunks), "of": self.of, "left": self.left}
        if guards := self.guards:
            fields["keep-on" if guards.keeps_change else "only-on"] = _escaped(guards.platform)
            fields |= {f"if-{syntax}": _escaped(text) for syntax, text in guards.conditions}
            fields["trim"] = "yes" if guards.trim_blocks else None
        return fields | {"seal": self.seal}

    @classmethod
    def parse(cls, fields: Mapping[str, str]) -> Self | None:
        of, left = fields.get("of", ""), fields.get("left", "")
        if not (_COUNT.fullmatch(of) and _COUNT.fullmatch(left)):
            return None
        if not (hunks := parse_runs(fields.get("hunks", ""), int(of))):
            return None
        platform = unquote(fields.get("keep-on") or fields.get("only-on", ""))
        conditions = tuple((k[3:], unquote(v)) for k, v in fields.items() if k.startswith("if-"))
        guards = Guards(platform, "keep-on" in fields, conditions, "trim" in fields)
        return cls(hunks, int(of), int(left), guards if platform else None, fields.get("seal"))


class RevertNote(NamedTuple):
    """`commit`, `pr` and `revision` are the original's."""

    action: Action
    commit: str
    pr: int | None = None
    revision: str | None = None
    category: str | None = None  # one of CLASSES
    scope: RevertScope | None = None  # every revert has one
    onto: str | None = None  # and every backport this
    asking: Requester | None = None  # if the bot made it

    @classmethod
    def all_in(cls, text: str) -> list[Self]:
        """A squash may hold several. Quoted, malformed and newer ones are mere text."""
        if "Stacktool-" not in text or not _FIELD.search(text):
            return []
        found = _FIELD.findall(without_quotations(text))
        notes = (
            cls._parse(Action(action), parse_fields(fields))
            for action, version, fields in found
            if int(version) == NOTE_VERSION
        )
        return [note for note in notes if note]

    @classmethod
    def of(cls, message: Message) -> Self | None:
        return next(reversed(cls.all_in(message.text)), None)

    @classmethod
    def _parse(cls, action: Action, fields: Mapping[str, str]) -> Self | None:
        commit, pr, revision = (fields.get(key, "") for key in ("commit", "pr", "revision"))
        scope = RevertScope.parse(fields) if action is Action.REVERT else None
        onto = unquote(fields.get("onto", "")) if action is Action.BACKPORT else None
        if not OID.fullmatch(commit) or not (scope or onto or action is Action.RELAND):
            return None
        return cls(
            action,
            commit,
            int(pr) if _PULL.fullmatch(pr) else None,
            revision if _REVISION.fullmatch(revision) else None,
            fields["class"] if fields.get("class") in CLASSES else None,
            scope,
            onto,
            Requester.parse(fields),
        )

    @property
    def is_partial(self) -> bool:
        return self.scope is not None and not self.scope.is_whole

    @property
    def name(self) -> str:
        """The name of the original change."""
        return self.revision or (f"#{self.pr}" if self.pr else self.commit[:10])

    @property
    def statement(self) -> str:
        """The same for people, and for tools that know only git's and Phabricator's words."""
        if self.action is Action.BACKPORT:
            return f"(cherry picked from commit {self.commit})"
        if self.action is Action.RELAND:
            names = [self.revision, self.pr and f"#{self.pr}", f"commit {self.commit}"]
            return f"Reland of {', '.join(str(name) for name in names if name)}."
        lines = [
            f"This {'partially ' * self.is_partial}reverts commit {self.commit}.",
            self.category and f"Class: {self.category}",
            self.revision and f"{Label.ORIGINAL_DIFF}: {self.revision}",
        ]
        return "\n\n".join(filter(None, lines))

    def __str__(self) -> str:
        fields: dict[str, object] = {
            "commit": self.commit,
            "pr": self.pr,
            "revision": self.revision,
        }
        fields |= {"class": self.category, "onto": self.onto and _escaped(self.onto)}
        fields |= self.asking.fields if self.asking else {}
        words = format_fields(**fields, **(self.scope.fields if self.scope else {}))
        return f"Stacktool-{self.action}: v{NOTE_VERSION} {words}"


def without_notes(text: str) -> str:
    lines = split_lines(text)
    return "".join(drop_lines(lines, [n for n, line in enumerate(lines) if _FIELD.match(line)]))


def resealed(text: str, seal: str) -> str:
    """For reverts that land as one commit, whose diff is then the one that bears them all out."""
    return _SEAL.sub(rf"\g<1>{seal}", text)


def _escaped(text: str) -> str:
    return quote(text, safe="/()!", errors="surrogateescape")
