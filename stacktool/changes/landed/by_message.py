"""The trunk commits that claim to be a change. A claim proves nothing until the diff agrees."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stacktool.changes.access import is_from_insider
from stacktool.changes.change import Change
from stacktool.changes.landed.state import Evidence, evidence_in
from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import repo_names
from stacktool.context import Context
from stacktool.git import history, objects
from stacktool.git.diffs import TreePair
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullState

_MERGED_IN = re.compile(r"\bmerged (?:this pull request )?in (?:\S{1,200}[@/])?([0-9a-f]{7,64})\b")


class Mention(NamedTuple):
    """A trunk commit that names a change, or that its PR names."""

    commit: Commit
    trees: TreePair
    evidence: Evidence


def find_mentions(
    context: Context, trunk: Trunk, onto: str, changes: Sequence[Change], forks: Sequence[str]
) -> list[list[Mention]]:
    """For each change, those between its fork and `onto`, oldest first."""
    clone, home = context.clone, repo_names(context)
    found: list[dict[str, Evidence]] = [{} for _ in changes]
    commits: dict[str, Commit] = {}
    for fork in set(forks) - {onto}:
        group = [n for n, each in enumerate(forks) if each == fork]
        phrases = [phrase for n in group for phrase in _phrases(changes[n])]
        oids = history.mentioning(clone, phrases, onto, fork) if phrases else []
        for oid, commit in objects.read_commits(clone, reversed(oids)).items():
            commits[oid] = commit
            for n in group:
                change = changes[n]
                if evidence := evidence_in(commit.message, change.number, change.revisions, home):
                    found[n][oid] = evidence
    for change, fork, own in zip(changes, forks, found, strict=True):
        for oid in _merge_commits(context, trunk, change, is_named=bool(own)):
            if not (objects.present(clone, [oid]) and history.is_ancestor(clone, oid, onto)):
                continue
            # A PR's own head may be on the trunk. A local commit may have been rebased past it.
            is_head = change.remote and change.remote.head.oid == change.commit.oid
            if is_head or not history.is_ancestor(clone, oid, fork):
                own[oid] = own.pop(oid, Evidence.NONE) | Evidence.MERGE
    commits |= objects.read_commits(clone, {oid for own in found for oid in own} - commits.keys())
    named = {oid: commits[oid] for own in found for oid in own if commits[oid].parents}
    parents = objects.read_commits(clone, (commit.parents[0] for commit in named.values()))
    return [
        [
            Mention(each, (parents[each.parents[0]].tree, each.tree), evidence)
            for oid, evidence in own.items()
            if (each := named.get(oid)) and each.parents[0] in parents
        ]
        for own in found
    ]


def _phrases(change: Change) -> list[str]:
    number = change.number
    return [*([f"(#{number})", f"/pull/{number}"] if number else []), *change.revisions]


def _merge_commits(
    context: Context, trunk: Trunk, change: Change, *, is_named: bool
) -> Iterator[str]:
    """Checking who wrote a comment takes a request, so comments count only as a last resort."""
    if (pull := change.pull) is None or pull.is_open:
        return
    if pull.state is PullState.MERGED and pull.base == trunk.name:
        yield pull.merge_commit or pull.head_oid
    elif not is_named:
        for comment in pull.comments:
            if (said := _MERGED_IN.search(comment.body)) and is_from_insider(context, comment):
                yield from filter(None, [context.clone.resolve(said[1])])
