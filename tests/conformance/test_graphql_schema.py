"""The sandbox's GraphQL schema is a faithful subset of GitHub's."""

import pytest
from graphql import build_schema, get_named_type, is_leaf_type, is_union_type, print_schema

from stacktool.sandbox.web.graphql.endpoint import schema


def test_the_sandbox_declares_nothing_that_github_does_not(graphql_checker):
    assert graphql_checker.subset_problems(schema()) == []


@pytest.mark.parametrize(
    ("original", "mistake", "problem"),
    [
        ("isDraft:", "draft:", "PullRequest has no field draft"),
        ("closedAt: DateTime", "closedAt: DateTime!", "closedAt is DateTime!, but DateTime"),
        ("number: Int!)", "number: Int!, mine: Boolean)", "has no input mine"),
        ("(number: Int!)", "", "lacks number, which GitHub requires"),
        ("writersOnly: Boolean = false", "writersOnly: Boolean = true", "(writersOnly) is"),
        ("threadId: ID!", "threadId: ID", "(threadId) is ID, but ID!"),
        ("  MERGED", "  LANDED", "PullRequestState has no value LANDED"),
        ("Team | User", "Team | Label", "RequestedReviewer has no member Label"),
        ("Team implements Node", "Team implements Actor", "Team has no interface Actor"),
        ("scalar URI", "enum URI { A }", "no GraphQLEnumType named URI"),
        ("scalar URI", "scalar URI scalar Mine", "named Mine"),
    ],
)
def test_the_checker_catches_an_unfaithful_schema(graphql_checker, original, mistake, problem):
    unfaithful = build_schema(print_schema(schema()).replace(original, mistake))
    assert problem in "\n".join(graphql_checker.subset_problems(unfaithful))


@pytest.mark.parametrize(
    ("query", "variables", "problem"),
    [
        ("{ viewer { invented } }", {}, "Cannot query field 'invented'"),
        ("{ viewer {", {}, "Syntax Error"),
        ("query($id: ID) { node(id: $id) { id } }", {"id": "x"}, "expecting type 'ID!'"),
        ("query($id: ID!) { node(id: $id) { id } }", {}, "$id"),
        ("{ viewer { projects { totalCount } } }", {}, "deprecated"),
        (
            "mutation($in: ClosePullRequestInput!) { closePullRequest(input: $in) { __typename } }",
            {"in": {"pullRequestId": "x", "invented": 1}},
            "invented",
        ),
    ],
)
def test_the_checker_catches_a_bad_document(graphql_checker, query, variables, problem):
    assert problem in "\n".join(graphql_checker.document_problems(query, variables))


def every_field(kind, ancestors=()):
    """A selection of all that can be reached from a type without passing through it again."""
    if is_union_type(kind) or kind.name == "GitObject":
        members = schema().get_possible_types(kind)
        return " ".join(f"... on {each} {{ {every_field(each, ancestors)} }}" for each in members)
    selections = []
    for name, field in kind.fields.items():
        inner = get_named_type(field.type)
        if is_leaf_type(inner):
            selections.append(f"{kind}_{name}: {name}")
        elif inner not in ancestors and name != "edges":
            arguments = "(last: 5)" if "last" in field.args else ""
            if (kind.name, name) == ("Status", "context"):
                arguments = '(name: "default")'
            selections.append(f"{name}{arguments} {{ {every_field(inner, (*ancestors, kind))} }}")
    return " ".join(selections)


def test_every_field_of_a_busy_pull_request_resolves(
    box, author, reviewer, admin, pull, tips, traffic_problems
):
    head = pull["head"]["sha"]
    apps = {"test": "github-actions"}
    box.protect("main", dismiss_stale=True, check_apps=apps, enforce_admins=True)
    reviewer.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})
    author.rest("PATCH", "pulls/1", {"base": "main"})
    author.push(one=tips["two"])
    author.push(one=head)
    remark = {"path": "one.txt", "line": 1, "body": "Why?"}
    reviewer.rest("POST", "pulls/1/reviews", {"event": "APPROVE", "comments": [remark]})
    reviewers = {"reviewers": ["carol"], "team_reviewers": ["gpu"]}
    author.rest("POST", "pulls/1/requested_reviewers", reviewers)
    author.rest("POST", "issues/1/comments", {"body": "Hello"})
    author.rest("POST", "issues/1/labels", {"labels": ["bug"]})
    author.rest("POST", f"statuses/{head}", {"state": "success"})
    box.add_check_run(head, "test", "completed", "success")
    box.add_ruleset("main", merge_queue=True)
    box.hold_merge_queue()
    enqueue = "enqueuePullRequest(input: {pullRequestId: $id}) { clientMutationId }"
    dequeue = "dequeuePullRequest(input: {id: $id}) { mergeQueueEntry { state } }"
    author.graphql(f"mutation($id: ID!) {{ {enqueue} {dequeue} b: {enqueue} }}", id=pull["node_id"])
    types = schema().type_map
    found = admin.pull(every_field(types["PullRequest"], (types["Repository"],)))
    lists = [each["nodes"] for each in found.values() if isinstance(each, dict) and "nodes" in each]
    assert len(lists) == 8
    assert all(found["baseRef"].values())
    assert found["mergeQueueEntry"]
    assert all(lists)
    assert traffic_problems(box) == []
