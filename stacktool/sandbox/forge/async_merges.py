"""Merges that are accepted at once, and checked and carried out later."""

from stacktool.sandbox.forge import merge_queue, merges
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.jobs import MergeRequest
from stacktool.sandbox.forge.records.pulls import PullRecord
from stacktool.sandbox.forge.refusals import Refusal
from stacktool.sandbox.forge.state import State


def pending(state: State) -> list[MergeRequest]:
    return [each for each in state.merge_requests if each.status == "pending"]


def advance(hub: Hub) -> None:
    for request in pending(hub.state):
        request.requests_left -= 1
        pull = hub.state.pulls[request.number - 1]
        # Where the old route refuses for a moment, this one tries again.
        if request.requests_left > 0 or (pull.state == "OPEN" and merges.base_lags(hub, pull)):
            continue
        try:
            _carry_out(hub, request, pull)
        except merges.MergeConflict:
            request.status = "failed"
            request.failure = "Merge conflict: the pull request could not be merged."
        except Refusal as refusal:
            request.status, request.failure = "failed", refusal.message
        else:
            request.status = "merged" if pull.state == "MERGED" else "enqueued"


def _carry_out(hub: Hub, request: MergeRequest, pull: PullRecord) -> None:
    user = hub.state.user(request.requester)
    if user is None:
        raise Refusal("The user who asked for the merge no longer exists.")
    has_queue = hub.state.repository.has_merge_queue(pull.base)
    if request.action == "merge_queue" or (request.action == "default" and has_queue):
        if request.method is not None:
            raise Refusal("Custom merge params are not supported when merging via a merge queue")
        merge_queue.enqueue(hub, user, pull, request.head)
    else:
        merges.merge(
            hub,
            user,
            pull,
            method=request.method or "merge",
            sha=request.head,
            title=request.title,
            body=request.body,
            bypass=request.bypass,
        )
