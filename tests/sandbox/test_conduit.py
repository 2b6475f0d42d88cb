"""Conduit's own ways: errors as HTTP 200, paging, and Differential's rules."""

import json

import pytest
import requests

from stacktool.sandbox import Sandbox
from tests.support.phabricator import PhabricatorWebsite, adding

SEARCH = "differential.revision.search"


@pytest.fixture
def site(box):
    with PhabricatorWebsite(box) as website:
        yield website


def test_errors_come_with_status_200_and_repeat_a_bad_token(site):
    wrong = "api-" + "x" * 28
    refused = site.post("user.whoami", data={"api.token": wrong})
    assert (refused["error_code"], wrong in refused["error_info"]) == ("ERR-INVALID-AUTH", True)
    codes = [
        site.post("user.whoami", data={"output": "json"}),
        site.post("user.whoami", json={}),
        site.reply("user.invented"),
        site.reply("user.whoami", invented=1),
        site.reply(SEARCH, limit=101),
        site.reply(SEARCH, constraints={"ids": ["D1"]}),
        site.reply("differential.createrawdiff", diff=""),
        site.reply("differential.createrawdiff", diff="Just words.\n"),
        site.try_edit("D9", {"title": "New"}),
    ]
    assert [reply["error_code"] for reply in codes] == [
        "ERR-INVALID-SESSION",
        "ERR-CONDUIT-CORE",
        *["ERR-CONDUIT-CALL"] * 2,
        "ERR-INVALID-PAGE-SIZE",
        *["ERR-CONDUIT-CORE"] * 4,
    ]


def test_searches_run_newest_first_in_pages_and_also_take_a_flat_form(box, site):
    for _ in range(3):
        site.create()
    first = site.call(SEARCH, limit=2)
    second = site.call(SEARCH, limit=2, after=first["cursor"]["after"])
    assert [each["id"] for each in first["data"] + second["data"]] == [3, 2, 1]
    assert second["cursor"]["after"] is None
    form = {"constraints[ids][0]": 2, "constraints[ids][1]": 9}
    flat = site.post(SEARCH, data={"api.token": box.conduit_token("bob"), **form})
    assert [each["id"] for each in flat["result"]["data"]] == [2]
    assert site.call("differential.querydiffs", revisionIDs=[9]) == []


def test_a_refused_edit_changes_nothing(site):
    site.create()
    site.create(summary="Depends on D1.")
    before, spare = site.revisions(), site.upload(adding("a"))["phid"]
    refusals = [
        (None, {"update": spare, "title": "No plan"}, "test plan"),
        (1, {"summary": "Fast.\nTests: all"}, "can not be parsed unambiguously"),
        (1, {"title": "é" * 128}, "too long"),
        (1, {"update": before[1]["diffPHID"]}, "already attached"),
        (1, {"reviewers.add": [site.phid("@bob")]}, "can not be a reviewer"),
        (1, {"accept": True}, "you are the revision author"),
        (1, {"close": True}, "not been accepted"),
        (1, {"title": "New", "parents.add": [site.phid(2)]}, "cycle"),
    ]
    for number, changes, reason in refusals:
        assert reason in site.try_edit(number, changes)["error_info"]
    assert (site.revisions(), site.edges()) == (before, {(2, 1)})
    assert site.edit("D1", {"title": "Title"})["transactions"] == []


def test_a_revision_goes_through_review_and_stays_closed(site):
    site.create()
    steps = [
        ({"reject": True}, "carol", "needs-revision"),
        ("diff", "bob", "needs-review"),
        ({"abandon": True}, "bob", "abandoned"),
        ("diff", "bob", "needs-review"),
        ({"accept": True}, "carol", "accepted"),
        ("diff", "bob", "accepted"),
        ({"plan-changes": True}, "bob", "changes-planned"),
        ({"request-review": True}, "bob", "accepted"),
        ({"close": True}, "bob", "published"),
        ("diff", "bob", "published"),
    ]
    for changes, login, status in steps:
        if changes == "diff":
            site.update(1, adding("a"))
        else:
            site.edit(1, changes, login)
        assert site.status(1) == status
    assert "reopened" in site.try_edit(1, {"reopen": True})["error_info"]


def test_only_its_author_closes_a_revision_and_only_once(site):
    site.create()
    site.edit(1, {"accept": True}, "carol")
    assert "not the author" in site.try_edit(1, {"close": True}, "carol")["error_info"]
    assert site.edit("D1", {"close": True})["transactions"]
    assert "already been closed" in site.try_edit(1, {"close": True})["error_info"]
    assert site.status(1) == "published"


def test_a_patch_comes_back_with_short_hunks_and_without_binary_contents(site):
    context = "".join(f" {number}\n" for number in range(1, 9))
    header = "diff --git a/a b/a\n{}--- a/a\n+++ b/a\n"
    binary = "diff --git a/b b/b\nindex 1..2 100644\nBinary files a/b and b/b differ\n"
    hunk = f"@@ -1,9 +1,9 @@ heading\n-old\n{context}+new\n\\ No newline at end of file\n"
    site.create(header.format("index 1..2 100644\n") + hunk + binary)
    text, _, rest = site.patch(1).partition("diff --git a/b b/b\n")
    assert text == header.format("") + (
        "@@ -1,4 +1,3 @@\n-old\n 1\n 2\n 3\n"
        "@@ -7,3 +6,4 @@\n 6\n 7\n 8\n+new\n\\ No newline at end of file\n"
    )
    assert "GIT binary patch\nliteral 0\n" in rest


def test_calls_are_logged_and_can_lose_their_answer(box, site):
    diff = site.upload(adding("a", "x" * 600_000))["phid"]
    box.fail_request(1, "after", "drop")
    with pytest.raises(requests.ConnectionError):
        site.edit(None, {"update": diff, "title": "Title", "testPlan": "None."})
    assert len(site.revisions()) == 1
    assert box.requests() == [{"kind": "conduit", "user": "bob", "writes": n} for n in (1, 1, 0)]


def test_revisions_outlive_a_restart_but_not_a_reset(tmp_path):
    with Sandbox(tmp_path) as box, PhabricatorWebsite(box) as site:
        site.create(comment="Hello")
        before = site.revisions()
    with Sandbox(tmp_path) as box, PhabricatorWebsite(box) as site:
        manifest = json.loads((tmp_path / "sandbox.json").read_text())
        bob = manifest["users"]["bob"]
        assert bob["env"]["STACKTOOL_PHABRICATOR_URL"] == manifest["phabricator_url"] == site.url
        assert bob["env"]["STACKTOOL_PHABRICATOR_TOKEN"] == bob["conduit_token"]
        assert (site.revisions(), site.comments(1)) == (before, ["Hello"])
        box.reset()
        assert site.revisions() == []
