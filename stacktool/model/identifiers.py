"""What a landed commit's message says that it is: its revision, its PR and its export id."""

import re
from typing import NamedTuple

from stacktool.model.fields import Label
from stacktool.model.message import Message
from stacktool.model.patterns import pattern
from stacktool.model.remote import parse_pull_url

_TITLE_NUMBER = pattern(r"\(#([1-9][0-9]{0,8})\)")
_MERGE_NUMBER = pattern(r"Merge pull request #([1-9][0-9]{0,8}) ")
_SHIPIT_ID = pattern(r"[0-9a-f]{7,64}")

_PLAIN_REVISION = pattern(r"\nDifferential Revision:[ \n]D([1-9][0-9]{0,11})\n")
_PLAIN_SHIPIT_ID = pattern(r"\nfbshipit-source-id: ([0-9a-f]{7,64})\n")
# It starts at the URL, which is quick to find, and looks behind it for the label.
_PLAIN_LINK = pattern(
    r"(https://(?:(?<=\nPull Request resolved: https://)|(?<=\nX-link: https://)"
    r"|(?<=\nSummary: Pull Request resolved: https://)|(?<=\nSummary: X-link: https://))"
    r"[a-z0-9.-]++/([\w.-]++/[\w.-]++)/pull/([1-9][0-9]{0,8}))(?=\n)",
    re.ASCII,
)


class Home(NamedTuple):
    """The repository whose history is being read."""

    slugs: frozenset[str]  # owner/name, in lower case; empty if the remote is not GitHub
    name: str  # all that is known then

    def is_ours(self, slug: str) -> bool:
        slug = slug.lower()
        return slug in self.slugs if self.slugs else slug.partition("/")[2] == self.name


# The title; revisions, of which more than one is a mistake; the PR, or 0; the URLs of PRs in other
# repositories; the export id. Those of a revert may turn out to be its target's.
Identifiers = tuple[str, tuple[int, ...], int, str, str]


def read_identifiers(text: str, lower: str, home: Home) -> Identifiers:
    """The parser's answer. Where a few patterns account for every keyword, it comes faster."""
    revision, shipit_id = _PLAIN_REVISION.search(text), _PLAIN_SHIPIT_ID.search(text)
    links = _PLAIN_LINK.findall(text)
    title = text.partition("\n")[0].strip()
    if (
        lower.count("differential") != (revision is not None)
        or lower.count("fbshipit") != (shipit_id is not None)
        or text.count("/pull/") != len(links)
        or not title
        or "```" in text
        or "~~~" in text
    ):
        return read_with_parser(text, home)
    pull, others = _own_pull(title, links, home)
    ids = (int(revision[1]),) if revision else ()
    return (title, ids, pull, others, shipit_id[1] if shipit_id else "")


def read_with_parser(text: str, home: Home) -> Identifiers:
    message = Message(text)
    ids = dict.fromkeys(int(field.id[1:]) for field in message.revisions)
    urls = (s.value for s in message.segments if s.label in (Label.PULL_REQUEST, Label.X_LINK))
    links = [
        (url, link.repo.slug, str(link.number)) for url in urls if (link := parse_pull_url(url))
    ]
    shipit_id = _SHIPIT_ID.match((message.values(Label.SHIPIT_ID) or [""])[-1].lower())
    pull, others = _own_pull(message.title, links, home)
    return (message.title, tuple(ids), pull, others, shipit_id[0] if shipit_id else "")


def _own_pull(title: str, links: list[tuple[str, str, str]], home: Home) -> tuple[int, str]:
    """One diff can feed several repositories, and their labels swap, so only the URL tells."""
    found = _TITLE_NUMBER.fullmatch(title, title.rfind("(#")) or _MERGE_NUMBER.match(title)
    in_title = found[1] if found else "0"
    linked, others = "", ""
    is_title_foreign = False
    for url, slug, number in links:
        if slug in home.slugs or home.is_ours(slug):
            linked = linked if linked == in_title else number
        elif home.slugs or number != in_title:
            others = f"{others} {url}" if others else url
            is_title_foreign = is_title_foreign or number == in_title
    return int(linked or (0 if is_title_foreign else in_title)), others
