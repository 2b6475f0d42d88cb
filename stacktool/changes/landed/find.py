"""Has it landed? Every command asks here, for local commits and for pull requests alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.comments import marked_comments
from stacktool.changes.landed.other_versions import OtherVersions
from stacktool.changes.landed.search import LandSearchResult, search_trunk
from stacktool.changes.landed.state import LandState
from stacktool.changes.load import load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import Layer, RemoteChange
from stacktool.changes.revisions import announced_revision
from stacktool.context import Context
from stacktool.git import history, objects
from stacktool.git.clone import Head
from stacktool.github.pull_loader import PullLoader
from stacktool.model import limits
from stacktool.model.commits.tracking import TrackingTrailers
from stacktool.model.pulls.pull import Repository


def land_states_of_commits(
    context: Context,
    trunk: Trunk,
    changes: Sequence[Change],
    fork: str,
    *,
    onto: str | None = None,
    branch: Head | None = None,
) -> list[LandState | None]:
    """For a line of commits on `fork`, bottom first. It needs no API token.

    `onto` stands in for the trunk's tip, and `branch` is where the commits are if they are local.
    """
    forks = [fork] * len(changes)
    results = search_trunk(context, trunk, onto or trunk.tip, changes, forks, branch)
    return [result.state for result in results]


def land_states_of_pulls(
    context: Context, loader: PullLoader, remote_changes: Mapping[int, RemoteChange]
) -> dict[int, LandState]:
    """For PRs of one trunk, as GitHub has them. One that has not landed is left out."""
    found: dict[int, LandSearchResult] = {}
    for top in sorted(remote_changes.values(), key=lambda each: -len(each.layers)):
        if top.number not in found:
            found = _search_line(context, top, remote_changes) | found
    for number in list(found):
        if _may_be_squashed(remote_changes[number], found[number]):
            squashed = _search_listed_stack(context, loader, remote_changes[number], remote_changes)
            # One search of a stack is enough for all of its open PRs.
            found |= {
                n: LandSearchResult(result.state)
                for n, result in squashed.items()
                if n in found and found[n].state is None
            }
    return {
        number: state
        for number, (state, _) in found.items()
        if state and not is_reopened(context, loader.repository, remote_changes[number], state)
    }


def is_reopened(
    context: Context, repository: Repository, remote_change: RemoteChange, state: LandState
) -> bool:
    """Whether a PR is open again after a revert, and not merely still open from its landing."""
    pull = remote_change.pull
    if not (state.reverts and pull.is_open):
        return False
    is_cut_short = state.note and state.is_current
    return not is_cut_short or bool(marked_comments(context, repository, pull, state.topic))


def change_of_layer(layer: Layer) -> Change:
    return Change(layer.commit, layer.trees[0], TrackingTrailers())


def _search_line(
    context: Context, top: RemoteChange, known: Mapping[int, RemoteChange]
) -> dict[int, LandSearchResult]:
    """A PR with those beneath it, each in its own newest version."""
    line: dict[object, RemoteChange | Layer] = {}
    for layer in top.beneath:
        owner = known.get(layer.number or 0)
        line[owner.number if owner else layer.commit.oid] = owner or layer
    return _search_pulls(context, top, [*(line | {top.number: top}).values()])


def _may_be_squashed(remote_change: RemoteChange, result: LandSearchResult) -> bool:
    """A squash hides a PR's lines behind those of the PRs above it, which only its list names."""
    pull, fork = remote_change.pull, remote_change.fork
    is_behind = fork is not None and fork.oid != remote_change.trunk.tip
    is_likely = result.is_partly_there or not pull.is_open
    return result.state is None and is_behind and is_likely and len(pull.stack) > 1


def _search_listed_stack(
    context: Context, loader: PullLoader, own: RemoteChange, known: Mapping[int, RemoteChange]
) -> dict[int, LandSearchResult]:
    numbers = own.pull.stack[: limits.STACK_COMMITS]
    if unknown := [number for number in numbers if number not in known]:
        known = {**load_remote_changes(context, loader, own.trunk, unknown), **known}
    listed = [known[n] for n in dict.fromkeys(numbers) if n in known]
    lower = {number for each in listed for number in each.lower_numbers}
    tops = [e for e in listed if own.number in e.lower_numbers and e.number not in lower]
    if len(tops) < 2:
        return _search_pulls(context, own, listed)
    # The stack branches, so its list is no line of commits. What is found in any branch counts.
    found: dict[int, LandSearchResult] = {}
    for top in tops:
        found = _search_line(context, top, known) | {n: r for n, r in found.items() if r.state}
    return found


def _search_pulls(
    context: Context, top: RemoteChange, line: Sequence[RemoteChange | Layer]
) -> dict[int, LandSearchResult]:
    trunk, changes, forks = top.trunk, [], []
    for each in (e if isinstance(e, Layer) else _before_merge(context, e) for e in line):
        fork = top.fork if isinstance(each, Layer) else each.fork
        change = change_of_layer(each) if isinstance(each, Layer) else _as_change(context, each)
        if fork and change.parent_tree:
            changes.append(change)
            forks.append(fork.oid)
    found = {each.number: LandSearchResult() for each in line if isinstance(each, RemoteChange)}
    results = search_trunk(context, trunk, trunk.tip, changes, forks, None)
    return found | {c.remote.number: r for c, r in zip(changes, results, strict=True) if c.remote}


def _before_merge(context: Context, remote: RemoteChange) -> RemoteChange:
    """A merged ordinary PR whose head is on the trunk has its diff from the base of that time."""
    pull, clone = remote.pull, context.clone
    if pull.slot or pull.is_open or remote.fork != remote.head:
        return remote
    is_here = objects.present(clone, [pull.base_oid])
    fork = history.any_merge_base(clone, pull.base_oid, remote.head.oid) if is_here else None
    return replace(remote, fork=objects.read_commit(clone, fork)) if fork else remote


def _as_change(context: Context, remote: RemoteChange) -> Change:
    """A PR's newest version, as if it were a commit."""
    pull, head = remote.pull, remote.head
    change = Change(head, head.tree, TrackingTrailers(), pull=pull, remote=remote)
    own = remote.submitted_trees
    if pull.slot and not (own and own[0] != own[1]):  # Its branches are gone, or have caught up.
        versions = OtherVersions(context, remote.trunk, [change], None).all(change)
        own = versions[-1].trees if versions else own
    before, after = own or change.trees
    return replace(
        change,
        commit=replace(head, tree=after),
        parent_tree=before,
        announced=announced_revision(context, pull),
    )
