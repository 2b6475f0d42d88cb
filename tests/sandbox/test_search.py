"""Searching among pull requests."""

import pytest

SEARCH = """query($words: String!, $first: Int!, $after: String) {
    search(query: $words, type: ISSUE, first: $first, after: $after) {
        nodes { ... on PullRequest { number } } pageInfo { hasNextPage endCursor }
    }
}"""


def page(actor, query, first=10, after=None):
    return actor.graphql(SEARCH, words=query, first=first, after=after)["data"]["search"]


def found(actor, query):
    return [node["number"] for node in page(actor, query)["nodes"]]


@pytest.fixture
def pulls(author, tips):
    author.open_pull("one", title="Revert D123")
    author.open_pull("two", body="Differential Revision: [D123](https://example.com/D123)")
    author.open_pull("three", body="Differential Revision: D1234")
    author.rest("POST", "issues/3/comments", {"body": "Imported as D7."})
    author.rest("PATCH", "pulls/1", {"state": "closed"})


def test_whole_words_are_found_in_titles_bodies_and_comments(box, author, pulls):
    expected = {
        "repo:acme/kernels is:pr D123": [2, 1],
        "repo:acme/kernels is:pr d7": [3],
        "D12": [],
        "D123 is:open": [2],
        "D123 in:title": [1],
        '"revision D1234"': [3],
        "repo:acme/other D123": [],
        "author:bob D123": [],
    }
    assert {query: found(author, query) for query in expected} == expected
    box.add_user("alice", "none")
    assert found(author, "D123") == []


def test_results_come_in_pages(author, pulls):
    first = page(author, "D123", first=1)
    second = page(author, "D123", first=1, after=first["pageInfo"]["endCursor"])
    assert (first["pageInfo"]["hasNextPage"], second["pageInfo"]["hasNextPage"]) == (True, False)
    assert first["nodes"] + second["nodes"] == [{"number": 2}, {"number": 1}]


def test_the_index_trails_under_lag(box, author, tips):
    box.lag(requests=2)
    author.open_pull(body="D5")
    assert [found(author, "D5") for _ in range(3)] == [[], [], [1]]
    author.rest("POST", "issues/1/comments", {"body": "D6"})
    assert found(author, "D6") == []
    box.catch_up()
    assert found(author, "D6") == [1]
