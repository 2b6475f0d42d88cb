"""The plan for commits that have no pull request yet.

Each is stamped with a random id and a slot before anything is pushed, so a rerun finds
whatever was made. Once the PRs exist, the plan for updating takes over and links them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from stacktool.changes.change import Branches, Change
from stacktool.context import Context
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.message import Message
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import NewPull
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.rewrite.restack import restack
from stacktool.submit.commits import NewVersion, next_version
from stacktool.submit.direct.heads import DirectHeads
from stacktool.submit.pull_text import Wordings
from stacktool.submit.slots import assign_slots
from stacktool.submit.triage import Triage


@dataclass(frozen=True)
class Opening:
    steps: list[Step]
    versions: dict[str, NewVersion]  # by commit


def plan_opening(
    context: Context, plan: Triage, writer: CommitWriter, below: Mapping[str, NewVersion]
) -> Opening:
    """`below` are the new versions, by commit, that a dry run takes for pushed."""
    if not plan.to_open:
        return Opening([], {})
    head = plan.snapshot.stack.head
    slots = assign_slots(context, plan)
    held = {change.branches.slot: change.branches for change in plan.to_open if change.branches}

    def branches(slot: Slot) -> Branches:
        return held.get(slot, Branches(slot))

    is_direct = plan.layout is Layout.DIRECT
    first_version = (
        DirectHeads(plan, writer, below).first_version
        if is_direct
        else partial(next_version, writer, plan)
    )
    versions = {
        change.commit.oid: first_version(change, branches(slots[change.commit.oid]))
        for change in plan.to_open
    }

    def stamped(change: Change, _is_moved: bool) -> Message | None:
        version = versions.get(change.commit.oid)
        return version.message(version.tracking) if version else None

    commits = restack(writer, plan.snapshot.changes, stamped)
    origs = dict(zip((commit.oid for commit in plan.snapshot.stack.commits), commits, strict=True))
    wordings = Wordings(context, plan)
    groups, pulls = [], []
    for oid, version in versions.items():
        groups.append((*filter(None, [version.base]), *version.head_and_orig(origs[oid])))
        slot, wording = version.slot, wordings.of(version.change, origs[oid].oid)
        title, body = wording.text.title, wording.first_body(listed=not is_direct)
        pulls.append(NewPull(slot.head, version.target, title, body, plan.options.draft))
    attempts = tuple(version.attempt(head.ref, opens=True) for version in versions.values())
    return Opening(
        [
            steps.BeginAttempts(attempts),
            *([steps.MoveHead(head, commits[-1].oid)] if commits[-1].oid != head.oid else []),
            *([steps.Push(tuple(filter(None, groups)))] if any(groups) else []),
            steps.CreatePulls(tuple(pulls)),
        ],
        versions,
    )
