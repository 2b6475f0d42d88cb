"""Planning a pull: which commits the stack will have, in what order and on what."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.divergence import find_divergences
from stacktool.changes.identity import identify_offline
from stacktool.changes.landed.find import land_states_of_commits
from stacktool.changes.stack import Stack
from stacktool.changes.summary import Summary
from stacktool.context import Context
from stacktool.edit.pull.incoming import Incoming
from stacktool.edit.stacks import stack_under
from stacktool.git import history, objects
from stacktool.git.merging import Merger
from stacktool.model.commits.tracking import tree_mark
from stacktool.model.words import listed
from stacktool.rewrite.picks import Pick, Rewrite, without_landed


def plan_pull(context: Context, stack: Stack, chosen: Sequence[Change], merger: Merger) -> Rewrite:
    clone, local, repo = context.clone, stack.local, context.remote.repo
    fork = local.fork_point.oid if local.fork_point else local.head.oid
    picks, incomings, waiting = [], {}, []
    for change in stack.changes:
        is_open = change.pull is not None and change.pull.is_open
        found = list(find_divergences(clone, stack, change)) if is_open else []
        pick = Pick(change.commit.oid, change.parent_tree, Summary.of(change, repo))
        if found and change in chosen:
            incomings[pick.commit] = Incoming(clone, merger, stack, change, found)
            pick = incomings[pick.commit].pick(pick.summary)
        elif found:
            waiting.append(change.name)
        picks.append(pick)
    notes = [note for incoming in incomings.values() for note in incoming.notes]
    if waiting:
        notes.append(f"There is more to pull for {listed(waiting)}: run `stacktool pull`.")

    base = fork
    for theirs in (oid for incoming in incomings.values() for oid in incoming.forks):
        base = theirs if history.is_ancestor(clone, base, theirs) else base
    if base != fork:
        onto = objects.read_commit(clone, base)
        states = land_states_of_commits(
            context, local.trunk, stack.changes, fork, onto=base, branch=local.head
        )
        picks = [
            pick if pick.updates else without_landed(pick, change, state)
            for pick, change, state in zip(picks, stack.changes, states, strict=True)
        ]
        notes.append(f"The stack moves up to {onto.short} of {local.trunk.name}, as its PRs have.")
    their_stacks = {
        oid: identify_offline(context, stack_under(context, orig.oid, local.trunk))
        for oid, incoming in incomings.items()
        if (orig := incoming.newer_orig)
    }
    picks = _without_dropped(stack, picks, their_stacks)
    for their_stack in their_stacks.values():
        picks = _with_additions(context, stack, _in_order(stack, picks, their_stack), their_stack)
    return Rewrite("pull", local.head, local.trunk, base, tuple(picks), tuple(notes))


def _without_dropped(
    stack: Stack, picks: list[Pick], their_stacks: Mapping[str, Sequence[Change]]
) -> list[Pick]:
    """PRs that a newer submit took from beneath ours. One with unsubmitted edits stays."""
    theirs = {change.number for changes in their_stacks.values() for change in changes}
    picks, above = list(picks), None
    for place, change in reversed(list(enumerate(stack.changes))):
        pick, orig = picks[place], change.branches.orig if change.branches else None
        has_landed = change.land_state or pick.is_left_out or pick.tree
        if their_stacks.get(pick.commit):
            above = change
        if not (above and change.pull) or change.number in theirs or has_landed or pick.updates:
            continue
        words = f"The newer submit of {above.name} does not stand on {change.name}"
        was_beneath = above.tracking.recorded.on == tree_mark(above.parent_tree)
        if was_beneath and orig and orig.oid == pick.commit:
            reason = f"no longer beneath {above.name}"
            picks[place] = replace(pick, is_left_out=True, action="dropped", reason=reason)
        elif was_beneath or change.number in stack.recorded:
            way = "Drop it with `git rebase -i`, or your next submit puts it back there."
            picks[place] = replace(pick, note=f"{words}, which is kept here. {way}")
    return picks


def _in_order(stack: Stack, picks: list[Pick], theirs: Sequence[Change]) -> list[Pick]:
    """Take their order, unless the author has reordered these commits too."""
    by_number = {pick.summary.pr: pick for pick in picks if pick.summary.pr}
    their_order = [change.number for change in theirs if change.number in by_number]
    ours = [number for number in by_number if number in their_order]
    recorded = [number for number in stack.recorded if number in ours]
    if recorded != [number for number in ours if number in recorded]:
        return picks
    queue = iter(their_order)
    return [by_number[next(queue) or 0] if pick.summary.pr in ours else pick for pick in picks]


def _with_additions(
    context: Context, stack: Stack, picks: list[Pick], theirs: Sequence[Change]
) -> list[Pick]:
    """PRs that a colleague put beneath ours. One that the author has dropped stays out."""
    picks, place = list(picks), len(picks)
    for change in reversed(theirs):
        numbers = [pick.summary.pr for pick in picks]
        pull = stack.evidence.pulls.get(change.number or 0)
        if change.number and change.number in numbers:
            place = numbers.index(change.number)
        elif pull and pull.is_open and pull.number not in stack.recorded:
            summary = Summary.of(replace(change, pull=pull), context.remote.repo)
            picks.insert(place, Pick(change.commit.oid, change.parent_tree, summary, "added"))
    return picks
