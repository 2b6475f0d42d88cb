"""The "Update branch" button, which merges a pull request's base into its head a little later."""

from stacktool.sandbox.forge import merge_commits, merges, push_rules
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.jobs import BranchUpdate
from stacktool.sandbox.forge.records.pulls import PullRecord
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX, ref_of
from stacktool.sandbox.forge.ref_updates import RefChange, move_head
from stacktool.sandbox.forge.refusals import Forbidden, Unprocessable


def request(hub: Hub, user: User, pull: PullRecord, expected_head: str | None) -> None:
    hub.require_unarchived()
    if pull.is_from_fork:
        may_push = user.login == pull.author or (user.can_push and pull.maintainer_can_modify)
    else:
        may_push = user.can_push
    if not may_push:
        raise Forbidden("user doesn't have permission to update head repository")
    if pull.state != "OPEN":
        raise Unprocessable("Cannot update the branch of a closed pull request.")
    if not merges.has_head(hub, pull, expected_head):
        raise Unprocessable("expected head sha didn't match current head ref.")
    if hub.state.queue_entry(pull):
        raise Unprocessable(push_rules.QUEUED)
    if hub.history.contains(pull.head_oid, pull.comparison.base):
        raise Unprocessable("There are no new commits on the base branch.")
    tree = merges.merged_tree(hub, pull)
    if tree is None:
        raise Unprocessable("merge conflict between base and head")
    commit = merge_commits.base_into_head(hub, pull, tree, user.login)
    push = RefChange(BRANCH_PREFIX + pull.head, pull.head_oid, commit)
    if not pull.is_from_fork and push_rules.rejections(hub, user, [push]):
        raise Unprocessable(f"protected branch '{pull.head}' check failed")
    hub.state.branch_updates.append(BranchUpdate(pull.number, user.login, pull.head_oid, commit))


def advance(hub: Hub) -> None:
    for update in list(hub.state.branch_updates):
        update.requests_left -= 1
        if update.requests_left > 0:
            continue
        hub.state.branch_updates.remove(update)
        pull = hub.state.pulls[update.number - 1]
        if pull.state != "OPEN" or not merges.has_head(hub, pull, update.old):
            continue  # The head has moved since; GitHub reports nothing.
        if hub.state.branch_tip(pull.head) is None:  # A fork that is not served.
            move_head(hub.state, hub.history, pull, update.new, update.requester)
        else:
            hub.git.run("update-ref", ref_of(pull.head), update.new, update.old)
            hub.notice_push(update.requester)
