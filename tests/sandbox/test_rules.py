"""Rulesets, and what each kind of user can learn of a branch's rules."""

import json

import pytest

from stacktool.sandbox import Sandbox
from tests.sandbox.actors import Actor, plant_branches

BOTH_VIEWS = """defaultBranchRef {
    refUpdateRule { requiredApprovingReviewCount viewerCanPush }
    branchProtectionRule { requiresApprovingReviews requiresStrictStatusChecks }
}"""


def test_admins_and_others_see_different_halves_of_protection(box, author, admin):
    box.protect("main", pull_requests=True, strict=True)
    assert author.repository(BOTH_VIEWS)["defaultBranchRef"] == {
        "refUpdateRule": {"requiredApprovingReviewCount": 0, "viewerCanPush": True},
        "branchProtectionRule": None,
    }
    seen = admin.repository(BOTH_VIEWS)["defaultBranchRef"]
    assert seen["refUpdateRule"] is None
    assert all(seen["branchProtectionRule"].values())
    assert author.rest("GET", "rules/branches/main") == []


def test_rulesets_add_up_and_show_only_in_rest(box, author):
    box.add_ruleset("~DEFAULT_BRANCH", check_apps={"test": "buildkite"})
    queue = box.add_ruleset("**/m*", merge_queue=True, bypass=["alice"])
    assert author.request("GET", "rules/branches/main?per_page=5").links["next"]
    rules = {rule["type"]: rule for rule in author.rest("GET", "rules/branches/main")}
    assert rules["merge_queue"]["ruleset_id"] == queue
    assert rules["required_status_checks"]["parameters"]["required_status_checks"] == [
        {"context": "test", "integration_id": box.app_id("buildkite")}
    ]
    seen = author.repository(f'{BOTH_VIEWS} mergeQueue {{ id }} b: mergeQueue(branch: "b") {{id}}')
    assert not any(seen["defaultBranchRef"].values())
    assert (bool(seen["mergeQueue"]), seen["b"]) == (True, None)


def test_a_ruleset_binds_admins_and_spares_only_its_bypass_list(box, author, admin, tips):
    box.add_ruleset("main", pull_requests=True, bypass=["Alice"])
    box.add_ruleset("main", check_apps={"test": "buildkite"})
    error = admin.push_fails(main=tips["one"])
    for part in ("GH013", "through a pull request", '"test" is expected'):
        assert part in error
    author.rest("POST", f"statuses/{tips['one']}", {"state": "success", "context": "test"})
    box.add_check_run(tips["one"], "test", conclusion="success")
    assert '"test" is expected' in author.push_fails(main=tips["one"])
    box.add_check_run(tips["one"], "test", conclusion="success", app="buildkite")
    author.push(main=tips["one"])


@pytest.mark.parametrize(
    ("owners", "decision"),
    [
        ("* @carol\n/docs/ @acme/gpu # the team", "APPROVED"),
        ("*.md @bob\nguide/ @carol", "REVIEW_REQUIRED"),
        ("* @bob\ndocs/* @carol\n[d]ocs @carol\nDocs @carol", "APPROVED"),
        ("* @carol\ndocs/**/a.md @mallory", "APPROVED"),
    ],
)
def test_code_owners_come_from_the_base_branch(box, author, reviewer, owners, decision):
    author.push(main=author.commit("CODEOWNERS", owners))
    (author.clone / "docs/guide").mkdir(parents=True)
    author.push(docs=author.commit("docs/guide/a.md"))
    box.protect("main", code_owners=True)
    author.open_pull("docs", "main")
    reviewer.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})
    assert author.pull("reviewDecision") == {"reviewDecision": decision}


def test_every_doubt_about_a_membership_is_a_404(box, author):
    member = "/orgs/acme/teams/gpu/memberships/Bob"
    assert author.rest("GET", member)["state"] == "active"
    for old, new in [("Bob", "alice"), ("gpu", "tpu"), ("acme", "other")]:
        author.rest("GET", member.replace(old, new), status=404)
    box.hide_teams()
    author.rest("GET", member, status=404)


def test_state_saved_before_there_were_rulesets_still_loads(tmp_path):
    with Sandbox(tmp_path / "box") as box:
        author = Actor(box, "alice", tmp_path)
        plant_branches(box)
        author.open_pull()
        Actor(box, "bob", tmp_path).rest("POST", "pulls/1/reviews", {"event": "APPROVE"})
    file = box.directory / ".sandbox/state.json"
    state = json.loads(file.read_text())
    (pull,) = state["pulls"]
    del state["repository"]["rulesets"], pull["events"], pull["reviews"][0]["base"]
    flags = dict.fromkeys(("allow_force_pushes", "allow_deletions", "enforce_admins"), False)
    rule = {"pattern": "base", "approvals": 1, "required_checks": [], "pushers": None, **flags}
    state["repository"]["protections"] = [rule]
    file.write_text(json.dumps(state))
    with box:
        box.add_ruleset("base", last_push_approval=True)
        found = author.pull("reviewDecision timelineItems(first: 5) { totalCount }")
    assert found == {"reviewDecision": "APPROVED", "timelineItems": {"totalCount": 1}}
