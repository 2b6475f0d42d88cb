"""From the words that a user typed to a pull request or a commit of the stack."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from stacktool.changes.pull_of_commit import is_ours_offline
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.model.remote import RepoId, parse_pull_url
from stacktool.model.revisions.ids import parse_revision
from stacktool.model.words import listed

if TYPE_CHECKING:
    from stacktool.changes.change import Change

_NUMBER = re.compile(r"#?([1-9][0-9]{0,8})")
_FORMS = "Name a PR number, a PR URL, a revision such as D123, or a commit."


class Target(NamedTuple):
    """What a user named: a PR, a revision or a commit."""

    words: str
    number: int | None = None
    repo: RepoId | None = None
    revision: str | None = None
    commit: str | None = None

    def check_repository(self, context: Context, is_ours: Callable[[RepoId], bool]) -> None:
        if self.repo and not is_ours(self.repo):
            raise UsageError(
                f"{self.words} is not in {context.remote.repo.slug}, this clone's repository.",
                f"Run the command in a clone of {self.repo.slug}.",
            )

    def matches(self, changes: Sequence["Change"]) -> list["Change"]:
        return [
            change
            for change in changes
            if change.commit.oid == self.commit
            or (self.number is not None and change.number == self.number)
            or self.revision in change.revisions
        ]

    def find_in(self, changes: Sequence["Change"], elsewhere: str = "") -> "Change":
        if not (found := self.matches(changes)):
            raise UsageError(
                f"{self.words} is not in the current stack{elsewhere}.",
                "`stacktool status` lists the stack.",
            )
        if len(found) > 1:
            names = listed(change.name for change in found)
            raise UsageError(f"{self.words} is on {names}.", "Name the PR or the commit.")
        return found[0]


def is_known_name(context: Context, repo: RepoId) -> bool:
    """Whether this is the clone's repository, as far as can be told offline."""
    return is_ours_offline(context)(repo)


def pick_changes(
    context: Context, changes: Sequence["Change"], named: Sequence[str]
) -> list["Change"]:
    """The changes that these targets name, bottom first. With no target, all of them."""
    picked = []
    for words in named:
        target = parse_target(context, words)
        target.check_repository(context, lambda repo: is_known_name(context, repo))
        picked.append(target.find_in(changes))
    return [change for change in changes if change in picked or not named]


def parse_target(context: Context, words: str) -> Target:
    number = _NUMBER.fullmatch(words)
    # Seven digits or more, or a small `d` and six, can also be an abbreviated hash.
    could_be_hash = re.fullmatch(r"[0-9a-f]{7,}", words) is not None
    if could_be_hash and (commit := context.clone.resolve(words)):
        return Target(words, commit=commit)
    if number:
        return Target(words, number=int(number[1]))
    if link := parse_pull_url(words):
        return Target(words, number=link.number, repo=link.repo)
    if revision := parse_revision(words):
        return Target(words, revision=revision)
    if "\0" not in words and (commit := context.clone.resolve(words)):
        return Target(words, commit=commit)
    raise UsageError(f"{words!r} is not a PR, a revision or a commit.", _FORMS)
