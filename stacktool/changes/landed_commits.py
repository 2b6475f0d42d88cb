"""Which commits of the stack are on the trunk already."""

import re
from collections.abc import Sequence
from dataclasses import replace

from stacktool.changes.change import Change, Landing
from stacktool.changes.local_stack import LocalStack
from stacktool.git import diffs, history, objects
from stacktool.git.clone import Clone

_NUMBER_IN_TITLE = re.compile(r"\(#([0-9]{1,9})\)$")


def mark_landed(clone: Clone, stack: LocalStack, changes: Sequence[Change]) -> list[Change]:
    trunk = stack.trunk.tip
    if stack.fork_point is None or stack.fork_point.oid == trunk or all(map(_is_at_rest, changes)):
        return list(changes)
    picked = history.with_equal_patch_on(clone, trunk, stack.head.oid)
    named = _landed_by_name(clone, stack, changes)

    suspects = [c for c in changes if c.commit.oid in picked or (c.pull and not c.pull.is_open)]
    contained = diffs.contained_in(clone, trunk, {change.trees for change in suspects})
    paths = diffs.changed_paths(clone, {change.trees for change in changes} if suspects else ())
    marked: list[Change] = []

    def landing(change: Change) -> Landing:
        is_closed = change.pull is not None and not change.pull.is_open
        if change.is_empty:
            return Landing.LANDED if is_closed else Landing.NONE
        # The trunk also seems to have a change that only takes back part of one still to come.
        own = set(paths.get(change.trees, ()))
        coming = [
            lower
            for lower in marked
            if lower.landing is Landing.NONE and own.intersection(paths.get(lower.trees, ()))
        ]
        is_picked = change.commit.oid in picked and not any(
            diffs.contained_in(clone, lower.parent_tree, [change.trees]) for lower in coming
        )
        # A picked change may have been reverted since, so the content decides.
        if (is_picked or (is_closed and not coming)) and change.trees in contained:
            return Landing.LANDED
        if is_closed and (is_picked or change.number in named):
            is_as_submitted = change.commit.tree == change.tracking.source_id
            return Landing.LANDED if is_picked or is_as_submitted else Landing.CHANGED_SINCE
        return Landing.NONE

    for change in changes:
        marked.append(replace(change, landing=landing(change)))
    return marked


def _is_at_rest(change: Change) -> bool:
    orig = change.branches.orig if change.branches else None
    return bool(change.pull and change.pull.is_open and orig and orig.oid == change.commit.oid)


def _landed_by_name(clone: Clone, stack: LocalStack, changes: Sequence[Change]) -> set[int]:
    """The closed PRs that a newer trunk commit names as its own."""
    urls = {c.pull.url.lower(): c.pull.number for c in changes if c.pull and not c.pull.is_open}
    if not urls:
        return set()
    phrases = [phrase for number in urls.values() for phrase in (f"/pull/{number}", f"(#{number})")]
    oids = history.mentioning(clone, phrases, stack.trunk.tip, stack.head.oid)
    numbers = set()
    for commit in objects.read_commits(clone, oids).values():
        if title := _NUMBER_IN_TITLE.search(commit.message.title):
            numbers.add(int(title[1]))
        links = (tracking.link for tracking in commit.message.tracking_groups if tracking.link)
        linked = (link.repo.pull_url(link.number).lower() for link in links)
        numbers.update(urls[url] for url in linked if url in urls)
    return numbers
