"""What follows a merge: deleting the head branch, and closing pull requests by keyword."""

import contextlib
import re

from stacktool.sandbox.forge import timeline
from stacktool.sandbox.forge.gitstore import GitFailure, GitStore
from stacktool.sandbox.forge.history import CommitGraph
from stacktool.sandbox.forge.records.pulls import Comparison, EventKind, PullRecord
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX
from stacktool.sandbox.forge.ref_updates import end_pull
from stacktool.sandbox.forge.state import State


def delete_head(state: State, history: CommitGraph, git: GitStore, merged: PullRecord) -> None:
    """Pull requests that were based on the head move to its base."""
    repository, head = state.repository, merged.head
    open_pulls = [pull for pull in state.pulls if pull.state == "OPEN"]
    base_oid = state.branch_tip(merged.base)
    if (
        base_oid is None
        or merged.is_from_fork
        or head == repository.default_branch
        or any(pull.head == head for pull in open_pulls)
        or not all(rules.allow_deletions for rules in repository.rules(head))
    ):
        return
    base_oid = merged.merge_commit or base_oid
    with contextlib.suppress(GitFailure):  # A head that has moved on is left alone.
        git.run("update-ref", "-d", BRANCH_PREFIX + head, merged.head_oid)
        for pull in open_pulls:
            if pull.base == head and pull.head != merged.base:
                actor, changes = merged.merged_by, timeline.base_change(pull)
                state.announce("pull_request", "edited", actor, pull=pull, changes=changes)
                pull.base, pull.recorded_base_oid = merged.base, base_oid
                kind: EventKind = "AutomaticBaseChangeSucceededEvent"
                timeline.record(state, pull, kind, actor, head, pull.base)
                timeline.show(state, history, pull, Comparison(base_oid, pull.head_oid), actor)


def close_named(state: State, web_url: str, message: str, pusher: str | None) -> None:
    """Close the open pull requests that a commit message names after a closing keyword."""
    name, url = re.escape(state.repository.full_name), re.escape(web_url)
    keyword = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+"
    reference = rf"(?:(?:{name})?#|{url}/(?:pull|issues)/)([0-9]{{1,9}})\b"
    for number in re.findall(keyword + reference, message, re.IGNORECASE):
        if (pull := state.pull(int(number))) and pull.state == "OPEN":
            end_pull(state, pull, "CLOSED", pusher)
