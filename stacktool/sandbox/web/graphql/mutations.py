"""The mutations. Those of one request run in order, and each succeeds or fails alone."""

from collections.abc import Callable
from functools import partial

from stacktool.sandbox.forge import auto_merges, issues, merge_queue, pulls, reactions, reviews
from stacktool.sandbox.forge.records.pulls import CommentRecord, Reaction, ReviewRecord
from stacktool.sandbox.forge.refusals import Unprocessable
from stacktool.sandbox.web.formats import node_id
from stacktool.sandbox.web.graphql.paging import Arguments, Node, edge
from stacktool.sandbox.web.graphql.pulls import pull_node, queue_entry_node
from stacktool.sandbox.web.graphql.queries import Queries
from stacktool.sandbox.web.graphql.reviews import (
    comment_node,
    reaction_groups,
    review_node,
    thread_node,
)
from stacktool.sandbox.web.site import ApiCall


class Mutations:
    """The resolvers of one request's mutations."""

    def __init__(self, call: ApiCall) -> None:
        self._call = call
        self._hub = call.hub
        self._user = call.user
        self._find = Queries(call)

    def root(self) -> Node:
        mutations: dict[str, Callable[[Arguments], Node]] = {
            "createPullRequest": self._create,
            "updatePullRequest": self._update,
            "closePullRequest": lambda given: self._update({**given, "state": "CLOSED"}),
            "reopenPullRequest": lambda given: self._update({**given, "state": "OPEN"}),
            "markPullRequestReadyForReview": partial(self._set_draft, False),
            "convertPullRequestToDraft": partial(self._set_draft, True),
            "enqueuePullRequest": self._enqueue,
            "dequeuePullRequest": self._dequeue,
            "enablePullRequestAutoMerge": self._enable_auto_merge,
            "disablePullRequestAutoMerge": self._disable_auto_merge,
            "addComment": self._add_comment,
            "updateIssueComment": self._update_comment,
            "deleteIssueComment": self._delete_comment,
            "addReaction": partial(self._react, reactions.add),
            "removeReaction": partial(self._react, reactions.remove),
            "addPullRequestReview": self._add_review,
            "resolveReviewThread": partial(self._set_resolved, True),
            "unresolveReviewThread": partial(self._set_resolved, False),
        }
        return {name: partial(self._run, name, mutate) for name, mutate in mutations.items()}

    def _run(self, name: str, mutate: Callable[[Arguments], Node], arguments: Arguments) -> Node:
        self._call.begin_write(creates_pull=name == "createPullRequest")
        payload = mutate(arguments["input"])
        self._call.writes += 1
        return {**payload, "clientMutationId": arguments["input"].get("clientMutationId")}

    def _create(self, given: Arguments) -> Node:
        self._find.require_repository(given["repositoryId"])
        pull = pulls.create(
            self._hub,
            self._user,
            title=given["title"],
            body=given.get("body") or "",
            head=given["headRefName"],
            base=given["baseRefName"],
            draft=bool(given.get("draft")),
        )
        return {"pullRequest": pull_node(self._hub, pull)}

    def _update(self, given: Arguments) -> Node:
        pull, state = self._find.pull_with_id(given["pullRequestId"]), given.get("state")
        pulls.edit(
            self._hub,
            self._user,
            pull,
            title=given.get("title"),
            body=given.get("body"),
            base=given.get("baseRefName"),
            closed=None if state is None else state == "CLOSED",
        )
        return {"pullRequest": pull_node(self._hub, pull)}

    def _set_draft(self, draft: bool, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["pullRequestId"])
        pulls.set_draft(self._hub, self._user, pull, draft)
        return {"pullRequest": pull_node(self._hub, pull)}

    def _enqueue(self, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["pullRequestId"])
        entry = merge_queue.enqueue(self._hub, self._user, pull, given.get("expectedHeadOid"))
        return {"mergeQueueEntry": queue_entry_node(self._hub, entry)}

    def _dequeue(self, given: Arguments) -> Node:
        entry = merge_queue.dequeue(self._hub, self._user, self._find.pull_with_id(given["id"]))
        return {"mergeQueueEntry": queue_entry_node(self._hub, entry)}

    def _enable_auto_merge(self, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["pullRequestId"])
        auto_merges.enable(
            self._hub,
            self._user,
            pull,
            method=(given.get("mergeMethod") or "MERGE").lower(),
            sha=given.get("expectedHeadOid"),
            title=given.get("commitHeadline"),
            body=given.get("commitBody"),
        )
        return {"pullRequest": pull_node(self._hub, pull)}

    def _disable_auto_merge(self, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["pullRequestId"])
        auto_merges.disable(self._hub, self._user, pull)
        return {"pullRequest": pull_node(self._hub, pull)}

    def _add_comment(self, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["subjectId"])
        comment = issues.add_comment(self._hub, self._user, pull, given["body"])
        return {
            "commentEdge": edge(comment.id, comment_node(self._hub, pull, comment)),
            "subject": pull_node(self._hub, pull),
        }

    def _update_comment(self, given: Arguments) -> Node:
        pull, comment = self._find.comment_with_id(given["id"])
        issues.edit_comment(self._hub, self._user, pull, comment, given["body"])
        return {"issueComment": comment_node(self._hub, pull, comment)}

    def _delete_comment(self, given: Arguments) -> Node:
        issues.delete_comment(self._hub, self._user, *self._find.comment_with_id(given["id"]))
        return {}

    def _react(self, change: Callable[..., Reaction], given: Arguments) -> Node:
        subject: CommentRecord | ReviewRecord
        if given["subjectId"].startswith("PRR_"):
            pull, subject = self._find.review_with_id(given["subjectId"])
            node = review_node(self._hub, pull, subject)
        else:
            pull, subject = self._find.comment_with_id(given["subjectId"])
            node = comment_node(self._hub, pull, subject)
        reaction = change(self._hub, self._user, subject, given["content"])
        return {
            "reaction": {"id": node_id("REA", reaction.id), "content": reaction.content},
            "reactionGroups": reaction_groups(subject),
            "subject": node,
        }

    def _add_review(self, given: Arguments) -> Node:
        pull = self._find.pull_with_id(given["pullRequestId"])
        if not given.get("event"):
            raise Unprocessable("The sandbox keeps no pending reviews: supply an event.")
        state, body = reviews.EVENTS[given["event"]], given.get("body") or ""
        review = reviews.submit(self._hub, self._user, pull, state, body, given.get("commitOID"))
        return {"pullRequestReview": review_node(self._hub, pull, review)}

    def _set_resolved(self, resolved: bool, given: Arguments) -> Node:
        pull, thread = self._find.thread_with_id(given["threadId"])
        reviews.set_resolved(self._hub, self._user, pull, thread, resolved)
        return {"thread": thread_node(self._hub, thread)}
