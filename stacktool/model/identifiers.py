"""What a landed commit's message says that it is: its revision, its PR and its export id."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from stacktool.model.fields import Label
from stacktool.model.message import Message
from stacktool.model.relation import Kind, Relation, may_have_relation, read_relation
from stacktool.model.remote import parse_pull_url

_TITLE_NUMBER = re.compile(r"\(#([1-9][0-9]{0,8})\)\Z|\AMerge pull request #([1-9][0-9]{0,8}) ")
_SHIPIT_ID = re.compile(r"[0-9a-f]{7,64}")

_URL = r"(https://[a-z0-9.-]+/([\w.-]+/[\w.-]+)/pull/([1-9][0-9]{0,8}))\n"
_PLAIN_REVISION = re.compile(r"\nDifferential Revision: D([1-9][0-9]{0,11})\n")
_PLAIN_LINK = re.compile(rf"\n(?:Summary: )?Pull Request resolved: {_URL}", re.ASCII)
_PLAIN_X_LINK = re.compile(rf"\n(?:Summary: )?X-link: {_URL}", re.ASCII)
_PLAIN_SHIPIT_ID = re.compile(r"\nfbshipit-source-id: ([0-9a-f]{7,64})\n")


@dataclass(frozen=True)
class Home:
    """The repository whose history is being read."""

    slugs: frozenset[str]  # owner/name, in lower case; empty if the remote is not GitHub
    name: str  # all that is known then

    def is_ours(self, slug: str) -> bool:
        slug = slug.lower()
        return slug in self.slugs if self.slugs else slug.partition("/")[2] == self.name


class Identifiers(NamedTuple):
    title: str
    revisions: tuple[int, ...]  # more than one is a mistake
    pull: int | None
    other_pulls: tuple[str, ...]  # URLs in other repositories
    shipit_id: str | None
    relation: Relation | None


def read_identifiers(text: str, home: Home) -> Identifiers:
    return _read_plain(text, home) or read_with_parser(text, home)


def read_with_parser(text: str, home: Home) -> Identifiers:
    message = Message(text)
    relation = read_relation(message)
    # `Revert D123` is known to carry D123 as if it were its own.
    undone = {
        reference.value
        for reference in (relation.references if relation and not relation.titled_reland else ())
        if reference.kind is Kind.REVISION and reference.undoes and not reference.is_hearsay
    }
    ids = dict.fromkeys(int(field.id[1:]) for field in message.revisions if field.id not in undone)
    urls = [*message.values(Label.PULL_REQUEST), *message.values(Label.X_LINK)]
    links = [(url, link.repo.slug, link.number) for url in urls if (link := parse_pull_url(url))]
    shipit_id = _SHIPIT_ID.match((message.values(Label.SHIPIT_ID) or [""])[-1].lower())
    pull, others = _own_pull(message.title, links, home)
    return Identifiers(
        message.title, tuple(ids), pull, others, shipit_id and shipit_id[0], relation
    )


def _read_plain(text: str, home: Home) -> Identifiers | None:
    """The same answer for the usual message, many times faster. None unless it is sure."""
    lower = text.lower()
    if "```" in text or "~~~" in text or text[:1].isspace() or may_have_relation(lower):
        return None
    revision, shipit_id = _PLAIN_REVISION.search(text), _PLAIN_SHIPIT_ID.search(text)
    links = [link for link in (_PLAIN_LINK.search(text), _PLAIN_X_LINK.search(text)) if link]
    if (
        lower.count("differential") != (revision is not None)
        or lower.count("fbshipit") != (shipit_id is not None)
        or lower.count("/pull/") != len(links)
    ):
        return None
    title = text.partition("\n")[0].strip()
    pull, others = _own_pull(title, [(link[1], link[2], int(link[3])) for link in links], home)
    ids = (int(revision[1]),) if revision else ()
    return Identifiers(title, ids, pull, others, shipit_id[1] if shipit_id else None, None)


def _own_pull(
    title: str, links: list[tuple[str, str, int]], home: Home
) -> tuple[int | None, tuple[str, ...]]:
    """One diff can feed several repositories, and their labels swap, so only the URL tells."""
    found = _TITLE_NUMBER.search(title[-13:] if title.endswith(")") else title[:32])
    in_title = (
        int(found[1] or found[2]) if found and title.endswith(")") == bool(found[1]) else None
    )
    ours = [number for _, slug, number in links if home.is_ours(slug)]
    others = [link for link in links if not home.is_ours(link[1])]
    if ours:
        pull: int | None = in_title if in_title in ours else ours[-1]
    elif home.slugs:
        pull = None if any(number == in_title for _, _, number in others) else in_title
    else:
        pull, others = in_title, [link for link in others if link[2] != in_title]
    return pull, tuple(url for url, _, _ in others)
