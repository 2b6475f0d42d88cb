"""GitHub's own "merge when ready"."""

from typing import NamedTuple

from stacktool.github.graphql import GraphQL, Mutation
from stacktool.model.pulls.pull import Merge, PullRequest
from stacktool.model.remote import RepoId


class AutoMergeState(NamedTuple):
    """Whether the repository allows auto-merge, and what is set up for one PR."""

    is_allowed: bool
    squash_message: tuple[str, str] | None  # the title and body, if a squash is set up


class AutoMerge:
    """Reads, enables and disables auto-merge on a PR."""

    def __init__(self, graphql: GraphQL) -> None:
        self._graphql = graphql

    def read(self, repo: RepoId, number: int) -> AutoMergeState:
        request = "autoMergeRequest { mergeMethod commitHeadline commitBody }"
        selection = f"autoMergeAllowed pullRequest(number: {number}) {{ {request} }}"
        data = self._graphql.look_up(repo, [selection])
        found = data["pullRequest"]["autoMergeRequest"]
        is_squash = found and found["mergeMethod"] == "SQUASH"
        message = (found["commitHeadline"] or "", found["commitBody"] or "") if is_squash else None
        return AutoMergeState(data["autoMergeAllowed"], message)

    def turn_on(self, merge: Merge) -> None:
        fields = {
            "pullRequestId": merge.pull.node_id,
            "mergeMethod": "SQUASH",
            "commitHeadline": merge.title,
            "commitBody": merge.body,
            "expectedHeadOid": merge.head,
        }
        purpose = f"turn on auto-merge for #{merge.pull.number}"
        self._graphql.mutate([Mutation("enablePullRequestAutoMerge", fields, purpose)])

    def turn_off(self, pull: PullRequest) -> None:
        fields, purpose = {"pullRequestId": pull.node_id}, f"turn off auto-merge for #{pull.number}"
        self._graphql.mutate([Mutation("disablePullRequestAutoMerge", fields, purpose)])
