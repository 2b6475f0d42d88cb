"""The merge routes, the rules they enforce, and what follows a merge."""

from tests.sandbox.actors import in_git_dir

SQUASH = {"merge_method": "squash"}
STANDING = "mergeable mergeStateStatus"


def refusal(actor, number=1, status=405, **options):
    return actor.refused("PUT", f"pulls/{number}/merge", {**SQUASH, **options}, status)


def approve(actor, **fields):
    actor.rest("POST", "pulls/1/reviews", {"event": "APPROVE", **fields})


def standing(actor):
    actor.pull(STANDING)
    return actor.pull(STANDING)["mergeStateStatus"]


def test_a_squash_is_the_authors_and_a_merge_the_mergers(box, author, reviewer, pull, tips):
    author.open_pull("three", "main")
    squash = reviewer.rest("PUT", "pulls/1/merge", {**SQUASH, "sha": tips["one"]})["sha"]
    assert in_git_dir(box, "log", "-1", "--format=%H %P %an %cn%n%B", "base") == (
        f"{squash} {tips['main']} Alice GitHub\nAdd one (#1)\n\nCo-authored-by: A <a@example.com>"
    )
    assert author.pull("state mergedBy { login } mergeCommit { oid }") == {
        "state": "MERGED",
        "mergedBy": {"login": "bob"},
        "mergeCommit": {"oid": squash},
    }
    assert "not mergeable" in refusal(reviewer)
    reviewer.rest("PUT", "pulls/2/merge", {"commit_title": "All", "commit_message": "Three."})
    assert in_git_dir(box, "log", "-1", "--format=%P %an%n%B", "main") == (
        f"{tips['main']} {tips['three']} Bob\nAll\n\nThree."
    )


def test_what_stops_a_merge_without_any_rule(box, author, reader, pull, tips):
    assert refusal(reader, status=404) == "Not Found"
    assert "Head branch was modified" in refusal(author, status=409, sha=tips["two"])
    assert "draft" in refusal(author, author.open_pull("two", draft=True)["number"])
    box.allow_squash_merges(False)
    assert "Squash merges are not allowed" in refusal(author)
    box.allow_squash_merges()
    assert standing(author) == "CLEAN"
    box.lag(requests=9)
    author.push(base=author.commit("one.txt", "other\n"))
    assert "Base branch was modified" in refusal(author)
    box.catch_up()
    assert set(author.pull(STANDING).values()) == {"UNKNOWN"}
    assert author.pull(STANDING) == {"mergeable": "CONFLICTING", "mergeStateStatus": "DIRTY"}
    assert "not mergeable" in refusal(author)
    assert "merge conflict" in author.refused("PUT", "pulls/1/update-branch")


def test_every_rule_of_the_base_must_be_met(box, author, reviewer, admin, tips):
    author.push(base=author.commit("CODEOWNERS", "one.* @carol"))
    author.open_pull()
    box.protect("base", approvals=1, required_checks=["lint"], strict=True, pushers=["bob"])
    box.add_ruleset("base", code_owners=True, resolve_threads=True, last_push_approval=True)
    box.add_check_run(tips["one"], "lint", conclusion="success")
    for part in ("not authorized", "At least 1 approving review", '"lint" is expected'):
        assert part in refusal(author)
    assert standing(author) == "BEHIND"
    approve(admin, comments=[{"path": "one.txt", "line": 1, "body": "Why?"}])

    admin.rest("PUT", "pulls/1/update-branch", {"expected_head_sha": tips["two"]}, status=422)
    admin.rest("PUT", "pulls/1/update-branch", {"expected_head_sha": tips["one"]}, status=202)
    stale, head = (author.pull("headRefOid")["headRefOid"] for _ in range(2))
    assert stale == tips["one"] != head
    box.add_check_run(head, "lint", conclusion="failure")
    assert '"lint" is failing' in refusal(reviewer)
    box.add_check_run(head, "lint", conclusion="success")
    admin.rest("POST", "pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": "No"})
    for part in ("rule violations", "requesting changes", "review from carol", "conversation"):
        assert part in refusal(admin)
    approve(admin)
    assert "other than the last pusher" in refusal(reviewer)
    assert standing(author) == "BLOCKED"

    approve(reviewer)
    (thread,) = author.pull("reviewThreads(first: 1) { nodes { id } }")["reviewThreads"]["nodes"]
    resolve = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { __typename } }"
    author.graphql(resolve, **thread)
    assert reviewer.rest("PUT", "pulls/1/merge", SQUASH)["merged"]


def test_a_fork_is_updated_only_if_its_author_allows_it(box, author, reader, tips):
    head = reader.commit("a")
    box.propose_from_fork("mallory", reader.clone, "main", maintainer_can_modify=False)
    in_git_dir(box, "update-ref", "refs/heads/main", tips["one"])
    author.rest("PUT", "pulls/1/update-branch", status=403)
    box.propose_from_fork("mallory", reader.clone, "main")
    author.rest("PUT", "pulls/1/update-branch", status=202)
    box.finish_background_work()
    assert in_git_dir(box, "rev-parse", "refs/pull/1/head^@").split() == [head, tips["one"]]
    assert "no new commits" in author.refused("PUT", "pulls/1/update-branch")
    author.rest("PUT", "pulls/1/merge", SQUASH)
    assert in_git_dir(box, "log", "-1", "--format=%an %B", "main") == "Mallory Write a (#1)"


def test_a_merged_head_is_deleted_and_its_dependants_move_down(box, author, pull, tips):
    box.delete_heads_on_merge()
    author.open_pull("two", "one")
    author.rest("PUT", "pulls/1/merge")
    items = "timelineItems(last: 1) { nodes { ... on AutomaticBaseChangeSucceededEvent {newBase} }}"
    assert author.pull(f"state {items}", 2) == {
        "state": "OPEN",
        "timelineItems": {"nodes": [{"newBase": "base"}]},
    }
    in_git_dir(box, "update-ref", "refs/heads/base", tips["two"])
    assert set(author.branches()) == {"main", "base", "three"}


def test_keywords_close_a_pull_request_before_it_can_show_as_merged(box, author, pull, tips):
    author.open_pull("two")
    author.open_pull("three")
    author.push(main=author.commit("a", message="Fixes #3"))
    box.close_by_keywords()
    message = f"Fix: #2 (#3)\n\nPull Request resolved: {pull['html_url']}\nPrefixes #3"
    author.push(main=author.commit("b", message=message), base=tips["one"])
    states = [author.pull("state", number)["state"] for number in (1, 2, 3)]
    assert states == ["CLOSED", "CLOSED", "OPEN"]
