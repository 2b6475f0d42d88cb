"""Plan: which commits the stack will have after the pull, in what order and on what."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.divergence import find_divergences
from stacktool.changes.identity import identify_offline
from stacktool.changes.landed_content import Landings
from stacktool.changes.stack import Stack
from stacktool.changes.summary import Summary
from stacktool.context import Context
from stacktool.edit.pull.incoming import Incoming
from stacktool.edit.pull.plan import PlannedCommit, PullPlan
from stacktool.git import history, objects
from stacktool.git.merging import Merger
from stacktool.model.words import listed
from stacktool.rewrite.engine import stack_under


def plan_pull(
    context: Context, snapshot: Stack, chosen: Sequence[Change], merger: Merger
) -> PullPlan:
    clone, stack, repo = context.clone, snapshot.stack, context.remote.repo
    fork = stack.fork_point.oid if stack.fork_point else stack.head.oid
    layers, arrivals, waiting = [], [], []
    for change in snapshot.changes:
        is_open = change.pull is not None and change.pull.is_open
        found = list(find_divergences(clone, snapshot, change)) if is_open else []
        layer = PlannedCommit(change.commit.oid, change.parent_tree, Summary.of(change, repo))
        if found and change in chosen:
            arrivals.append(Incoming(clone, merger, snapshot, change, found))
            layer = arrivals[-1].layer(layer.summary)
        elif found:
            waiting.append(change.name)
        layers.append(layer)
    notes = [note for incoming in arrivals for note in incoming.notes]
    if waiting:
        notes.append(f"There is more to pull for {listed(waiting)}: run `stacktool pull`.")

    base = fork
    for theirs in (oid for incoming in arrivals for oid in incoming.forks):
        base = theirs if history.is_ancestor(clone, base, theirs) else base
    if base != fork:
        onto = objects.read_commit(clone, base)
        landings = Landings(clone, merger, snapshot.changes, fork, onto)
        layers = list(_without_landed(layers, snapshot.changes, landings))
        notes.append(f"The stack moves up to {onto.short} of {stack.trunk.name}, as its PRs have.")
    for orig in filter(None, (incoming.newer_orig for incoming in arrivals)):
        their_stack = identify_offline(context, stack_under(context, orig.oid, stack.trunk))
        layers = _with_additions(
            context, snapshot, _in_order(snapshot, layers, their_stack), their_stack
        )
    return PullPlan(
        stack.head.oid, stack.head.ref, stack.trunk.tip, base, tuple(layers), tuple(notes)
    )


def _without_landed(
    layers: Sequence[PlannedCommit], changes: Sequence[Change], landings: Landings
) -> Iterator[PlannedCommit]:
    for layer, change in zip(layers, changes, strict=True):
        if layer.updates:
            yield layer
        elif submitted := landings.landed_version(change):
            yield replace(layer, parent_tree=submitted)
        elif landed := landings.landed.get(layer.commit):
            yield replace(layer, action="dropped", reason=f"landed as {landed.short}")
        else:
            yield layer


def _in_order(
    snapshot: Stack, layers: list[PlannedCommit], theirs: Sequence[Change]
) -> list[PlannedCommit]:
    """Take their order, unless the author has reordered these commits too."""
    by_number = {layer.summary.pr: layer for layer in layers if layer.summary.pr}
    their_order = [change.number for change in theirs if change.number in by_number]
    ours = [number for number in by_number if number in their_order]
    recorded = [number for number in snapshot.recorded if number in ours]
    if recorded != [number for number in ours if number in recorded]:
        return layers
    queue = iter(their_order)
    return [by_number[next(queue) or 0] if layer.summary.pr in ours else layer for layer in layers]


def _with_additions(
    context: Context, snapshot: Stack, layers: list[PlannedCommit], theirs: Sequence[Change]
) -> list[PlannedCommit]:
    """PRs that a colleague put beneath ours. One that the author has dropped stays out."""
    layers, place = list(layers), len(layers)
    for change in reversed(theirs):
        numbers = [layer.summary.pr for layer in layers]
        pull = snapshot.evidence.pulls.get(change.number or 0)
        if change.number and change.number in numbers:
            place = numbers.index(change.number)
        elif pull and pull.is_open and pull.number not in snapshot.recorded:
            summary = Summary.of(replace(change, pull=pull), context.remote.repo)
            layers.insert(
                place, PlannedCommit(change.commit.oid, change.parent_tree, summary, "added")
            )
    return layers
