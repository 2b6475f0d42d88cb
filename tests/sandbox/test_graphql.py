"""GraphQL's own ways: paging, limits, partial results and batches."""

import pytest

from tests.sandbox.actors import in_repository

CREATE = """{alias}: createPullRequest(input: {{
    repositoryId: $repository, baseRefName: "base", headRefName: "{head}", title: "Title"
}}) {{ pullRequest {{ number }} }}"""


def create_pulls(actor, *heads):
    fields = [CREATE.format(alias=f"m{index}", head=head) for index, head in enumerate(heads)]
    document = f"mutation($repository: ID!) {{ {' '.join(fields)} }}"
    return actor.graphql(document, repository=actor.repository("id")["id"])


def errors_of(reply):
    return [(error["type"], error["path"]) for error in reply["errors"]]


def test_a_missing_pull_request_leaves_the_rest_of_the_answer(author, pull):
    reply = author.graphql(
        in_repository("a: pullRequest(number: 9) { number } b: pullRequest(number: 1) { number }")
    )
    assert reply["data"] == {"repository": {"a": None, "b": {"number": 1}}}
    assert errors_of(reply) == [("NOT_FOUND", ["repository", "a"])]


def test_mutations_succeed_or_fail_one_by_one(box, author, tips):
    reply = create_pulls(author, "one", "one", "two")
    assert reply["data"] == {
        "m0": {"pullRequest": {"number": 1}},
        "m1": None,
        "m2": {"pullRequest": {"number": 2}},
    }
    assert errors_of(reply) == [("UNPROCESSABLE", ["m1"])]
    assert box.requests()[-1] == {"kind": "graphql", "user": "alice", "writes": 2}


def test_the_hidden_throttle_strikes_single_creations(box, author, tips):
    box.rate_limit(after_writes=1, style="too-quickly")
    reply = create_pulls(author, "one", "two", "three")
    assert errors_of(reply) == [("UNPROCESSABLE", ["m1"])]
    assert reply["errors"][0]["message"] == "was submitted too quickly"
    assert reply["data"]["m2"] == {"pullRequest": {"number": 2}}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["closePullRequest"], {"state": "CLOSED"}),
        (["closePullRequest", "reopenPullRequest"], {"state": "OPEN", "closedAt": None}),
        (["convertPullRequestToDraft"], {"isDraft": True}),
        (["convertPullRequestToDraft", "markPullRequestReadyForReview"], {"isDraft": False}),
    ],
)
def test_state_mutations_are_for_writers(author, reader, pull, steps, expected):
    for step in steps:
        document = f"""mutation($id: ID!) {{
            m: {step}(input: {{pullRequestId: $id}}) {{ pullRequest {{ {" ".join(expected)} }} }}
        }}"""
        assert errors_of(reader.graphql(document, id=pull["node_id"])) == [("FORBIDDEN", ["m"])]
        reply = author.graphql(document, id=pull["node_id"])
    assert reply == {"data": {"m": {"pullRequest": expected}}}


def test_an_update_touches_only_its_fields_and_a_comment_can_be_added(author, pull):
    document = """mutation($id: ID!) {
        updatePullRequest(input: {pullRequestId: $id, body: "New"}) { clientMutationId }
        addComment(input: {subjectId: $id, body: "Hello"}) { commentEdge { node { body } } }
    }"""
    assert "errors" not in author.graphql(document, id=pull["node_id"])
    query = "query($id: ID!) { node(id: $id) { ... on PullRequest { title body } } }"
    node = author.graphql(query, id=pull["node_id"])["data"]["node"]
    assert node == {"title": "Title", "body": "New"}
    assert author.rest("GET", "issues/1/comments")[0]["body"] == "Hello"


def test_a_cursor_survives_the_deletion_of_its_item(author, tips):
    fields = "nodes { name } pageInfo { hasNextPage endCursor }"
    page = author.repository(f'refs(refPrefix: "refs/heads/", first: 3) {{ {fields} }}')["refs"]
    assert [node["name"] for node in page["nodes"]] == ["base", "main", "one"]
    assert page["pageInfo"]["hasNextPage"]
    author.push(one="")
    arguments = f'refPrefix: "refs/heads/", first: 3, after: "{page["pageInfo"]["endCursor"]}"'
    page = author.repository(f"refs({arguments}) {{ {fields} }}")["refs"]
    assert [node["name"] for node in page["nodes"]] == ["three", "two"]
    assert not page["pageInfo"]["hasNextPage"]


def test_pull_requests_are_filtered_ordered_and_paged(author, tips):
    def page(arguments):
        fields = f"pullRequests({arguments}) {{ nodes {{ number }} pageInfo {{ endCursor }} }}"
        found = author.repository(fields)["pullRequests"]
        return [node["number"] for node in found["nodes"]], found["pageInfo"]["endCursor"]

    create_pulls(author, "one", "two", "three")
    author.rest("PATCH", "pulls/2", {"state": "closed"})
    assert page("first: 9, states: OPEN")[0] == [1, 3]
    assert page('first: 9, headRefName: "two"')[0] == [2]
    assert page("last: 2")[0] == [2, 3]
    recent = "first: 2, orderBy: {field: UPDATED_AT, direction: DESC}"
    numbers, cursor = page(recent)
    assert (numbers, page(f'{recent}, after: "{cursor}"')[0]) == ([2, 3], [1])


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ("pullRequests { nodes { number } }", "MISSING_PAGINATION_BOUNDARIES"),
        ("pullRequests(first: 101) { nodes { number } }", "EXCESSIVE_PAGINATION"),
        ("pullRequests(last: 0) { nodes { number } }", "INVALID_PAGINATION"),
        ('pullRequests(first: 1, after: "1") { totalCount }', "INVALID_CURSOR_ARGUMENTS"),
        (
            """pullRequests(first: 100) { nodes { reviewThreads(first: 100) {
                nodes { comments(first: 100) { nodes { id } } }
            } } }""",
            "MAX_NODE_LIMIT_EXCEEDED",
        ),
    ],
)
def test_connections_enforce_githubs_bounds(author, fields, kind):
    assert [error["type"] for error in author.graphql(in_repository(fields))["errors"]] == [kind]


@pytest.mark.parametrize("query", ["{ viewer { login invented } }", "{ viewer {", ""])
def test_a_bad_document_fails_whole(author, query):
    assert list(author.graphql(query)) == ["errors"]


def test_a_heavy_query_is_answered_in_part(box, author, pull):
    box.limit_query_lookups(1)
    reply = author.graphql(
        in_repository("a: pullRequest(number: 1) { number } b: pullRequest(number: 1) { number }")
    )
    assert reply["data"] == {"repository": {"a": {"number": 1}, "b": None}}
    assert errors_of(reply) == [("RESOURCE_LIMITS_EXCEEDED", ["repository", "b"])]


def test_objects_and_refs_are_found_or_null(author, tips):
    found = author.repository(f"""
        a: object(oid: "{tips["one"]}") {{ ... on Commit {{ message }} }}
        b: object(oid: "{"1" * 40}") {{ oid }}
        c: object(expression: "main@{{upstream}}") {{ oid }}
        d: ref(qualifiedName: "refs/heads/two") {{ name target {{ oid }} }}
        e: ref(qualifiedName: "absent") {{ name }}
    """)
    assert found == {
        "a": {"message": "Add one"},
        "b": None,
        "c": None,
        "d": {"name": "two", "target": {"oid": tips["two"]}},
        "e": None,
    }


def test_a_fork_names_its_parent_and_the_viewer_their_rights(box, reader):
    box.set_fork(True)
    assert reader.repository("isFork viewerPermission parent { nameWithOwner }") == {
        "isFork": True,
        "viewerPermission": "READ",
        "parent": {"nameWithOwner": "upstream/kernels"},
    }
