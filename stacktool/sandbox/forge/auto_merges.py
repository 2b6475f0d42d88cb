"""Pull requests that merge themselves once the base's rules are met."""

import contextlib

from stacktool.sandbox.forge import merge_queue, mergeability, merges, pulls
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.pulls import AutoMergeRequest, PullRecord
from stacktool.sandbox.forge.refusals import Forbidden, Refusal, Unprocessable
from stacktool.sandbox.forge.state import State


def enable(
    hub: Hub,
    user: User,
    pull: PullRecord,
    *,
    method: str,
    sha: str | None,
    title: str | None,
    body: str | None,
) -> None:
    """It is only for what cannot merge yet, unless the base has a queue."""
    hub.require_unarchived()
    repository = hub.state.repository
    has_queue = repository.has_merge_queue(pull.base)
    if not user.can_push:
        raise Forbidden(f"{user.login} does not have the correct permissions")
    if not repository.allows_auto_merge:
        raise Unprocessable("Auto merge is not allowed for this repository")
    if pull.state != "OPEN" or pull.draft:
        raise Unprocessable(f"Pull request is {'in draft' if pull.state == 'OPEN' else 'closed'}")
    if hub.state.stack_of(pull):
        raise Unprocessable("Pull request is part of a stack")
    if sha is not None and not merges.has_head(hub, pull, sha):
        raise Unprocessable(merges.HEAD_MODIFIED)
    if not has_queue and not merges.is_allowed(hub, method):
        raise Unprocessable(f"Merge method {method} merging is not allowed on this repository")
    if not has_queue and (status := mergeability.merge_state(hub, pull)) in ("CLEAN", "UNSTABLE"):
        raise Unprocessable(f"Pull request Pull request is in {status.lower()} status")
    pull.auto_merge = AutoMergeRequest(user.login, hub.state.now(), method, title, body)
    pull.updated_at = hub.state.now()


def disable(hub: Hub, user: User, pull: PullRecord) -> None:
    pulls.require_author_or_writer(hub, user, pull)
    if pull.state != "OPEN" or pull.auto_merge is None:
        raise Unprocessable("Can't disable auto-merge for this pull request.")
    pull.auto_merge, pull.updated_at = None, hub.state.now()


def waiting(state: State) -> list[PullRecord]:
    return [pull for pull in state.pulls if pull.auto_merge and pull.state == "OPEN"]


def advance(hub: Hub) -> None:
    """No rule is bypassed, whoever turned it on."""
    for pull in waiting(hub.state):
        auto_merge = pull.auto_merge
        if auto_merge is None or (user := hub.state.user(auto_merge.enabler)) is None:
            continue
        with contextlib.suppress(Refusal):
            if hub.state.repository.has_merge_queue(pull.base):
                merge_queue.enqueue(hub, user, pull, None)
                pull.auto_merge = None
            else:
                merges.merge(
                    hub,
                    user,
                    pull,
                    method=auto_merge.method,
                    sha=None,
                    title=auto_merge.title,
                    body=auto_merge.body,
                    bypass=False,
                )
