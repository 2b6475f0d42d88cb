"""What all REST routes share: tokens, versions, paging, caching and renames."""

import pytest


@pytest.mark.parametrize("scheme", ["token", "Bearer", "bearer"])
def test_any_of_githubs_schemes_carries_the_token(box, author, scheme):
    box.add_user("Dave", "read")
    headers = {"Authorization": f"{scheme} {box.token('dave')}"}
    assert author.request("GET", "/user", headers=headers).json()["login"] == "Dave"


def test_an_anonymous_request_is_refused_and_logged(box, author):
    assert author.request("GET", "", headers={"Authorization": None}).status_code == 401
    assert box.requests() == [{"kind": "rest", "user": None, "writes": 0}]


def test_only_writes_that_were_carried_out_count(box, author, pull):
    author.rest("GET", "pulls/1")
    author.rest("PATCH", "pulls/2", {}, status=404)
    assert [line["writes"] for line in box.requests()] == [1, 0, 0]


@pytest.mark.parametrize("path", ["/repos/acme/other", "/repositories/2", "unknown", "pulls/0"])
def test_what_does_not_exist_is_not_found(author, path):
    assert author.refused("GET", path, status=404) == "Not Found"


def test_malformed_bodies_are_refused(author, pull):
    assert author.request("PATCH", "pulls/1", data="{").status_code == 400
    assert author.request("PATCH", "pulls/1", {"title": "\udcff"}).status_code == 400
    assert author.post_graphql("{ viewer { login } }", title="\udcff").status_code == 400
    assert "not an object" in author.refused("PATCH", "pulls/1", [1])


def test_the_version_header_chooses_the_shape(author, pull):
    def get(version):
        return author.request("GET", "pulls/1", headers={"X-GitHub-Api-Version": version})

    dropped = get("2022-11-28").json().keys() - get("2026-03-10").json().keys()
    assert dropped == {"assignee", "merge_commit_sha"}
    assert get("2020-01-01").status_code == 400


def test_lists_are_filtered_and_paged_by_link(author, tips):
    for head in ("one", "two", "three"):
        author.open_pull(head)
    author.rest("PATCH", "pulls/1", {"state": "closed"})
    first = author.request("GET", "pulls?state=all&per_page=2")
    second = author.session.get(first.links["next"]["url"])
    assert [[pull["number"] for pull in page.json()] for page in (first, second)] == [[3, 2], [1]]
    assert "next" not in second.links
    assert [pull["number"] for pull in author.rest("GET", "pulls?head=acme:two")] == [2]
    assert [pull["number"] for pull in author.rest("GET", "pulls?head=two")] == [3, 2]


def test_an_unchanged_resource_is_not_sent_again(author, pull):
    condition = {"If-None-Match": author.request("GET", "pulls/1").headers["ETag"]}
    assert author.request("GET", "pulls/1", headers=condition).status_code == 304
    author.rest("PATCH", "pulls/1", {"title": "New"})
    assert author.request("GET", "pulls/1", headers=condition).status_code == 200


def test_the_old_name_of_a_renamed_repository_keeps_working(box, author, pull, tips):
    author.git("status")
    box.rename("labs/new.name")
    old = "/repos/ACME/Kernels/pulls/1"
    read = author.request("GET", old)
    written = author.request("PATCH", old, {"title": "New"})
    assert [reply.history[0].status_code for reply in (read, written)] == [301, 307]
    assert read.url == f"{author.api}/v3/repositories/1/pulls/1"
    assert written.json()["title"] == "New"
    assert author.repository("nameWithOwner") == {"nameWithOwner": "labs/new.name"}
    author.push(one=tips["two"])
    assert author.branches()["one"] == tips["two"]


def test_requests_are_recorded_without_their_token(box, author, pull):
    author.graphql("query($n: Boolean!) { viewer { login @skip(if: $n) } }", n=False)
    (exchange,) = box.rest_exchanges
    assert (exchange.method, exchange.path) == ("POST", "/repos/acme/kernels/pulls")
    assert (exchange.body["head"], exchange.status, exchange.reply) == ("one", 201, pull)
    assert box.token("alice") not in repr(exchange)
    assert [document.variables for document in box.graphql_documents] == [{"n": False}]
