"""The life of a pull request, and what pushes do to it."""

import pytest

from tests.sandbox.actors import in_git_dir


def test_a_pull_request_reads_the_same_through_both_apis(author, tips):
    created = author.open_pull("acme:two", body="a\r\nb", draft=True)
    assert (created["commits"], created["changed_files"], created["additions"]) == (2, 2, 2)
    assert author.pull("id url body isDraft headRefOid baseRefOid author { login }") == {
        "id": created["node_id"],
        "url": created["html_url"],
        "body": "a\r\nb",
        "isDraft": True,
        "headRefOid": tips["two"],
        "baseRefOid": tips["base"],
        "author": {"login": "alice"},
    }
    assert author.rest("PATCH", "pulls/1", {"body": ""})["body"] is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"head": "one"}, "A pull request already exists for acme:one."),
        ({"head": "main"}, "No commits between base and main"),
        ({"head": "absent"}, "Head ref must be a branch"),
        ({"title": " "}, "Title can't be blank"),
        ({"title": "x" * 257}, "is too long (maximum is 256 characters)"),
        ({"body": "x" * 65_537}, "is too long (maximum is 65536 characters)"),
        ({"draft": True}, "Draft pull requests are not supported in this repository."),
        ({"title": 5}, "Invalid request"),
    ],
)
def test_creation_is_refused_in_githubs_words(box, author, pull, fields, reason):
    box.allow_drafts(False)
    body = {"title": "Title", "head": "two", "base": "base", **fields}
    assert reason in author.refused("POST", "pulls", body)
    assert len(author.rest("GET", "pulls")) == 1


def test_unrelated_branches_make_no_pull_request(author):
    author.push(orphan=author.git("commit-tree", "HEAD^{tree}", "-m", "Orphan"))
    body = {"title": "Title", "head": "orphan", "base": "main"}
    assert "no history in common" in author.refused("POST", "pulls", body)


def test_a_reader_neither_opens_nor_edits(reader, pull):
    body = {"title": "Title", "head": "two", "base": "base"}
    assert reader.refused("POST", "pulls", body) == "must be a collaborator"
    assert "permissions" in reader.refused("PATCH", "pulls/1", {"state": "closed"}, status=403)


@pytest.mark.parametrize(
    ("push", "state"),
    [
        ({"base": "one"}, "MERGED"),
        ({"base": "three"}, "MERGED"),
        ({"main": "one"}, "OPEN"),
        ({"one": "two"}, "OPEN"),
        ({"one": "base"}, "CLOSED"),
        ({"one": ""}, "CLOSED"),
        ({"base": ""}, "CLOSED"),
        ({"base": "one", "one": ""}, "CLOSED"),
    ],
)
def test_a_push_decides_the_state(author, pull, tips, push, state):
    author.push(**{branch: tips.get(source, "") for branch, source in push.items()})
    assert author.pull("state")["state"] == state


def test_a_merged_pull_request_keeps_its_diff_and_cannot_reopen(author, reviewer, pull, tips):
    reviewer.push(base=tips["three"])
    assert author.rest("GET", "pulls/1")["merged_by"]["login"] == "bob"
    assert [file["filename"] for file in author.rest("GET", "pulls/1/files")] == ["one.txt"]
    assert "state cannot be changed" in author.refused("PATCH", "pulls/1", {"state": "open"})


def test_a_cherry_picked_copy_does_not_merge(author, pull, tips):
    author.git("cherry-pick", tips["one"])
    author.push(base="HEAD")
    assert author.pull("state baseRefOid") == {"state": "OPEN", "baseRefOid": tips["base"]}


def test_refs_changed_in_the_git_directory_are_noticed(box, author, pull, tips):
    in_git_dir(box, "update-ref", "refs/heads/one", tips["two"])
    assert author.pull("headRefOid")["headRefOid"] == tips["two"]


def test_reopening_needs_both_branches_and_a_head_that_only_moved_forward(author, tips):
    author.open_pull("two")
    author.push(two="")
    reopen = ("PATCH", "pulls/1", {"state": "open"})
    assert "The two branch has been deleted" in author.refused(*reopen)
    author.push(two=tips["one"])
    assert "The two branch was force-pushed or recreated" in author.refused(*reopen)
    author.push(two=tips["three"])
    assert author.pull("headRefOid")["headRefOid"] == tips["two"]
    assert author.rest(*reopen)["head"]["sha"] == tips["three"]


def test_retargeting_is_all_or_nothing(author, tips):
    author.open_pull("two")
    reason = author.refused("PATCH", "pulls/1", {"base": "three", "title": "New"})
    assert reason == "There are no new commits between base branch 'three' and head branch 'two'"
    edited = author.rest("PATCH", "pulls/1", {"base": "one"})
    assert (edited["title"], edited["changed_files"]) == ("Title", 1)


def test_files_show_renames_deletions_and_odd_names(author, tips):
    author.git("checkout", "three")
    author.git("mv", "one.txt", "é\tone.txt")
    author.git("rm", "two.txt")
    author.commit("binary", "\0")
    author.push(edited="HEAD")
    author.open_pull("edited", "three")
    assert [
        (file["filename"], file["status"], file.get("previous_filename"), file["changes"])
        for file in author.rest("GET", "pulls/1/files")
    ] == [
        ("binary", "added", None, 0),
        ("two.txt", "removed", None, 1),
        ("é\tone.txt", "renamed", "one.txt", 0),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_head_processed_before_its_base_shows_upstream_files(box, author, pull, tips, together):
    upstream = author.commit("upstream.txt")
    author.git("merge", "--no-edit", tips["one"])
    if not together:
        author.push(base=upstream)
    seen = []
    box.on_ref_update = lambda *update: seen.append(update)
    author.push(base=upstream, one="HEAD")
    own, polluted = {"one.txt"}, {"one.txt", "upstream.txt"}
    assert box.shown_files(1) == ([own, polluted] if together else [own])
    assert seen[0] == ("refs/heads/one", tips["one"], author.git("rev-parse", "HEAD"))
    assert len(seen) == (2 if together else 1)


def test_under_lag_the_head_trails_the_branch(box, author, pull, tips):
    box.lag(requests=2)
    author.push(one=tips["two"])
    fields = "headRefOid headRef { target { oid } }"
    assert [author.pull(fields) for _ in range(3)] == [
        {"headRefOid": tips[head], "headRef": {"target": {"oid": tips["two"]}}}
        for head in ("one", "one", "two")
    ]


@pytest.mark.parametrize(("waits", "state"), [(True, "MERGED"), (False, "CLOSED")])
def test_under_lag_a_hasty_deletion_beats_the_merge(box, author, pull, tips, waits, state):
    box.lag(seconds=3600)
    author.push(base=tips["one"])
    assert author.pull("state")["state"] == "OPEN"
    if waits:
        box.catch_up()
    author.push(one="")
    box.catch_up()
    assert author.pull("state")["state"] == state
