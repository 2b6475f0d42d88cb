"""The revision, the PR and the export id that a landed commit's message names."""

import re
from typing import NamedTuple

from stacktool.model.commits.fields import Label
from stacktool.model.commits.message import Message
from stacktool.model.remote import parse_pull_url

_TITLE_NUMBER = re.compile(r"\(#([1-9][0-9]{0,8})\)")
_MERGE_NUMBER = re.compile(r"Merge pull request #([1-9][0-9]{0,8}) ")
_SHIPIT_ID = re.compile(r"[0-9a-f]{7,64}")

_PLAIN_REVISION = re.compile(r"\nDifferential Revision:[ \n]D([1-9][0-9]{0,11})\n")
_PLAIN_SHIPIT_ID = re.compile(r"\nfbshipit-source-id: ([0-9a-f]{7,64})\n")
# It starts at the URL, which is quick to find, and looks behind it for the label.
_PLAIN_LINK = re.compile(
    r"(https://(?:(?<=\nPull Request resolved: https://)|(?<=\nX-link: https://)"
    r"|(?<=\nSummary: Pull Request resolved: https://)|(?<=\nSummary: X-link: https://))"
    r"[a-z0-9.-]++/([\w.-]++/[\w.-]++)/pull/([1-9][0-9]{0,8}))(?=\n)",
    re.ASCII,
)


class RepoNames(NamedTuple):
    """The repository whose history is being read."""

    slugs: frozenset[str]  # owner/name, in lower case; empty if the remote is not GitHub
    name: str  # all that is known then

    def is_ours(self, slug: str) -> bool:
        slug = slug.lower()
        return slug in self.slugs if self.slugs else slug.partition("/")[2] == self.name


# The title; revisions, of which more than one is a mistake; the PR, or 0; the export id.
# Those of a revert may turn out to be its target's.
Identifiers = tuple[str, tuple[int, ...], int, str]
_Link = tuple[str, str, str]  # URL, owner/name and number


def read_identifiers(text: str, lower: str, home: RepoNames) -> Identifiers:
    """What `read_with_parser` gives, ten times as fast where a few patterns explain every keyword.

    `lower` is the text in lower case. docs/performance.md says what this saves.
    """
    revision, shipit_id = _PLAIN_REVISION.search(text), _PLAIN_SHIPIT_ID.search(text)
    title = text.partition("\n")[0].strip()
    if (
        lower.count("differential") != (revision is not None)
        or lower.count("fbshipit") != (shipit_id is not None)
        or not title
        or ("`" in text and "```" in text)
        or ("~" in text and "~~~" in text)
    ):
        return read_with_parser(text, home)
    pull = _number_in(title)
    if not _is_confirmed(pull, lower, home):
        links = _PLAIN_LINK.findall(text)
        if text.count("/pull/") != len(links):
            return read_with_parser(text, home)
        pull = _own_pull(pull, links, home)
    ids = (int(revision[1]),) if revision else ()
    return title, ids, int(pull), shipit_id[1] if shipit_id else ""


def read_with_parser(text: str, home: RepoNames) -> Identifiers:
    message = Message(text)
    ids = dict.fromkeys(int(field.id[1:]) for field in message.revisions)
    shipit_id = _SHIPIT_ID.match((message.values(Label.SHIPIT_ID) or [""])[-1].lower())
    pull = _number_in(message.title)
    if not _is_confirmed(pull, text.lower(), home):
        pull = _own_pull(pull, _links(message), home)
    return message.title, tuple(ids), int(pull), shipit_id[0] if shipit_id else ""


def other_pulls(message: Message, home: RepoNames) -> list[str]:
    """The URLs of the same change's PRs in other repositories."""
    in_title = _number_in(message.title)
    return [link[0] for link in _links(message) if _is_foreign(link, in_title, home)]


def number_in_title(title: str) -> int | None:
    return int(_number_in(title)) or None


def _number_in(title: str) -> str:
    found = _TITLE_NUMBER.fullmatch(title, title.rfind("(#")) or _MERGE_NUMBER.match(title)
    return found[1] if found else "0"


def _is_confirmed(number: str, lower: str, home: RepoNames) -> bool:
    """Whether a line ends in the address of this repository's PR of that number."""
    for slug in home.slugs:
        address = f"/{slug}/pull/{number}"
        if f"{address}\n" in lower or ("\r" in lower and f"{address}\r\n" in lower):
            return number != "0"
    return False


def _links(message: Message) -> list[_Link]:
    urls = (s.value for s in message.segments if s.label in (Label.PULL_REQUEST, Label.X_LINK))
    return [
        (url, link.repo.slug, str(link.number)) for url in urls if (link := parse_pull_url(url))
    ]


def _is_foreign(link: _Link, in_title: str, home: RepoNames) -> bool:
    """Without a GitHub remote to go by, the title's number is taken to be ours."""
    return not home.is_ours(link[1]) and bool(home.slugs or link[2] != in_title)


def _own_pull(in_title: str, links: list[_Link], home: RepoNames) -> str:
    """One diff can feed several repositories, and their labels swap, so only the URL tells."""
    if ours := [number for _, slug, number in links if home.is_ours(slug)]:
        return in_title if in_title in ours else ours[-1]
    is_elsewhere = any(link[2] == in_title and _is_foreign(link, in_title, home) for link in links)
    return "0" if is_elsewhere else in_title
