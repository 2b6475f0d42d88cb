"""Reading reviews, threads and checks, every page of them."""

from collections.abc import Mapping

from stacktool.github.checks import CHECKS, current_checks
from stacktool.github.connection import Connection
from stacktool.github.graphql import GraphQL, literal
from stacktool.github.paging import PagedField, all_nodes, pull_field
from stacktool.github.timeline import TIMELINE, read_timeline
from stacktool.model.pulls.pull import Feedback
from stacktool.model.pulls.timeline import ReviewVerdict
from stacktool.model.remote import RepoId

_THREADS = PagedField(("reviewThreads",), "isResolved")


def read_feedback(
    graphql: GraphQL, connection: Connection, repo: RepoId, heads: Mapping[int, str]
) -> dict[int, Feedback]:
    """`heads` gives each PR's head commit, since the PR's own idea of it can lag a push."""
    wanted = {}
    for number, head in heads.items():
        wanted[number, TIMELINE] = pull_field(number), TIMELINE
        wanted[number, _THREADS] = pull_field(number), _THREADS
        wanted[number, CHECKS] = f"object(oid: {literal(head)})", CHECKS
    nodes, feedback = all_nodes(graphql, repo, wanted), {}
    for number in heads:
        opinions = read_timeline(nodes[number, TIMELINE]).opinions
        dismissed = [each for each in opinions if each.verdict is ReviewVerdict.DISMISSED]
        checks = current_checks(connection, repo, nodes[number, CHECKS])
        feedback[number] = Feedback(
            reviews=tuple(each for each in opinions if each not in dismissed),
            checks=tuple(check for check in checks if not check.is_bookkeeping),
            unresolved_threads=sum(not node["isResolved"] for node in nodes[number, _THREADS]),
            dismissed=tuple(each.author for each in dismissed if each.author),
            bookkeeping=tuple(check for check in checks if check.is_bookkeeping),
        )
    return feedback
