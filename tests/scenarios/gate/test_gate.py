"""What may land: the reviewed diff and nothing else, under the trunk's rules."""

import pytest

from tests.support.landing import (
    EventfulClock,
    approved_stack,
    blockers,
    comments_on,
    land,
    message_on,
    ordinary_pull,
    set_policy,
    titles_on,
)

NEEDS_APPROVAL = "needs 1 approval from someone with write access"
KERNEL = "".join(f"line {number}\n" for number in range(20))


def force(person, **tips):
    person.git(
        "push", "--force", "origin", *(f"{t}:refs/heads/gh/alice/1/{k}" for k, t in tips.items())
    )


def test_every_blocker_is_listed_by_pull_request_as_status_lists_it(alice, github):
    alice.stack("A", "B")
    alice.submit("--draft")
    github.review(1, login="mallory")
    github.review(2)
    github.review(2, "REQUEST_CHANGES", "carol")
    github.set_status(2, "cuda", "failure")

    expected = [
        ["still a draft", NEEDS_APPROVAL],
        [
            "still a draft",
            "carol requested changes",
            "1 check failed: cuda",
            "waits for #1 below it",
        ],
    ]
    assert blockers(alice, 2) == blockers(alice) == expected
    assert alice.run("status", "--json").column("blockers") == expected
    assert "stacktool submit --ready" in alice.refused("land", 2)


@pytest.mark.parametrize("kind", ["protect", "add_ruleset"])
@pytest.mark.long
def test_the_trunks_github_rules_apply_to_a_stacked_pull_request(
    alice, clone_as, github, sandbox, kind
):
    owners = "* @mallory\n/a.txt @acme/gpu @stackbot\n"
    set_policy(alice, '[land]\nstale_approvals = "keep"\n', {".github/CODEOWNERS": owners})
    sandbox.add_user("dana", "write")
    alice.commit("A\n", {"a.txt": "a\n", "b.txt": "b\n", ".github/CODEOWNERS": "* @dana\n"})
    alice.submit()
    github.review(1, login="dana")
    head = github.pull(1)["head"]["sha"]
    github.rest("POST", "pulls/1/comments", body="?", commit_id=head, path="a.txt", line=1)
    rules = {"required_checks": ["lint"], "code_owners": True, "resolve_threads": True}
    getattr(sandbox, kind)("main", approvals=2, dismiss_stale=True, **rules)

    expected = [
        "needs 1 review thread to be resolved",
        "needs 1 more approval from someone with write access",
        "needs approval from the code owner acme/gpu or stackbot for a.txt",
        "1 required check not run: lint",
    ]
    admin = clone_as("carol")
    assert blockers(alice, 1) == blockers(admin, 1) == [expected]

    github.review(1)
    github.set_status(1, "LINT", "success")
    assert blockers(alice, 1) == [expected[:1]]
    alice.amend({"a.txt": "new\n"})
    alice.submit()
    assert "approved, in a.txt (a rule of main)" in blockers(admin, 1)[0][1]


def test_a_check_that_is_bound_to_an_app_cannot_be_posted_by_a_person(alice, github, sandbox):
    approved_stack(alice, "A")
    sandbox.add_ruleset("main", required_checks=["lint"], check_apps={"lint": "github-actions"})
    github.set_status(1, "lint", "success")
    assert blockers(alice) == [["1 required check not run: lint"]]

    sandbox.add_check_run(github.pull(1)["head"]["sha"], "lint", conclusion="success")
    assert land(alice, "--dry-run").column("blockers") == [[]]


@pytest.mark.long
def test_path_rules_follow_a_rename_on_the_trunk_and_so_does_the_approval(alice, bob, github):
    rule = '[[land.rules]]\nname = "gpu"\npaths = ["kernels/**"]\napprovers = ["carol"]\n'
    set_policy(alice, rule + 'checks = ["cuda"]\n', {"staging/add.cu": KERNEL})
    alice.commit("A\n", {"staging/add.cu": KERNEL + "more\n"})
    alice.submit()
    github.review(1)
    bob.check_out("main")
    bob.git("mv", "staging", "kernels")
    bob.git("commit", "-m", "Move")
    bob.git("push", "origin", "HEAD:main")

    expected = [
        "needs approval from carol for kernels/add.cu (rule gpu)",
        "1 required check not run: cuda",
    ]
    assert blockers(bob, 1) == [expected]
    alice.rebase_on_trunk()
    alice.submit()
    assert blockers(bob, 1) == [expected]

    github.review(1, login="carol")
    github.set_status(1, "cuda", "success")
    land(bob, 1)
    assert github.git("show", "main:kernels/add.cu").endswith("more")
    assert "Reviewed-by: bob\nReviewed-by: carol\n" in message_on(github)


@pytest.mark.long
def test_a_changed_diff_needs_a_new_approval_unless_the_trunk_keeps_them(alice, bob, github):
    approved_stack(alice, "A")
    alice.amend({"extra.txt": "unseen\n"})
    alice.submit()
    changed = "the diff has changed since bob approved, in extra.txt"

    assert blockers(alice) == [[f"{NEEDS_APPROVAL}; {changed} (land.stale_approvals)"]]

    bob.push_to_trunk("Policy", {".stacktool.toml": '[land]\nstale_approvals = "keep"\n'})
    assert changed in alice.run("land", "--dry-run").err


@pytest.mark.long
def test_a_base_that_was_rewound_or_retargeted_voids_the_approval(alice, github):
    set_policy(alice, '[land]\nstale_approvals = "keep"\n')
    alice.stack("Hidden", "A")
    alice.submit("--no-stack", "HEAD")
    github.review(1)
    # The author folds the unreviewed commit into the approved head's diff, and mends orig.
    message = alice.message()
    alice.git("reset", "--soft", "HEAD~2")
    alice.commit(message, {})
    force(alice, base="HEAD~", orig="HEAD")
    void = [[f"{NEEDS_APPROVAL}; its base was forced or retargeted after bob approved"]]
    assert blockers(alice, 1) == void

    github.review(1)
    assert land(alice, 1, "--dry-run").column("blockers") == [[]]
    github.edit(1, base="main")
    assert "its base is main" in blockers(alice, 1)[0][0]
    github.edit(1, base="gh/alice/1/base")
    assert blockers(alice, 1) == void


def test_a_base_forced_while_the_pull_request_targets_the_trunk_gains_nothing(alice, bob, github):
    """That leaves no event, and the author can forge both of land's marks."""
    alice.stack("Hidden", "A")
    alice.submit("--no-stack", "HEAD")
    github.review(1)
    github.rest("PATCH", "pulls/1", "alice", base="main")
    message = alice.message()
    alice.git("reset", "--soft", "HEAD~2")
    alice.commit(message, {})
    mark = "x\n\nStacktool-Landing: v1 by=alice"
    force(
        alice, base=alice.git("commit-tree", "HEAD~^{tree}", "-p", "HEAD~", "-m", mark), orig="HEAD"
    )
    github.rest(
        "POST",
        f"statuses/{github.pull(1)['head']['sha']}",
        "alice",
        context="stacktool-approval-1",
        state="success",
        description=f"The approved diff starts at {alice.head('HEAD~')}",
    )

    assert "retargeted after bob approved" in blockers(bob, 1)[0][0]


@pytest.mark.long
def test_a_change_that_undoes_part_of_one_below_it_is_not_on_the_trunk_already(alice, bob, github):
    alice.commit("A\n", {"a.txt": "a\n", "debug.txt": "on\n"})
    alice.git("rm", "debug.txt")
    alice.commit("Drop it\n", {})
    alice.stack("C")
    alice.submit("--no-stack", "HEAD~2", "HEAD")
    github.review(1)
    github.review(2)
    assert '"Drop it", which no PR has shown' in blockers(bob, 2)[1][0]

    alice.submit()
    github.edit(3, state="closed")
    expected = [[], ["closed, and this commit has not landed"], ["waits for #3 below it"]]
    assert blockers(bob, 2) == alice.run("status", "--json").column("blockers") == expected


@pytest.mark.long
def test_owners_of_the_reviewed_path_count_though_the_file_has_moved_away(alice, bob, github):
    owners = {"CODEOWNERS": "/kernels/ @carol\n", "kernels/add.cu": KERNEL}
    set_policy(alice, "[land]\ncode_owners = true\n", owners)
    alice.commit("A\n", {"kernels/add.cu": KERNEL + "more\n"})
    approved_stack(alice, "B")
    github.review(1)
    bob.check_out("main")
    bob.git("mv", "kernels", "attic")
    bob.commit("Move, and do what B does\n", {"b.txt": "b\n"})
    bob.git("push", "origin", "HEAD:main")

    assert blockers(bob, 2) == [
        ["needs approval from the code owner carol for kernels/add.cu"],
        ["would change nothing on main", "waits for #1 below it"],
    ]


@pytest.mark.long
def test_the_approved_diff_starts_at_the_true_merge_base(alice, github):
    """A base that takes in part of the head as a second parent hides that part from review."""
    alice.submitted_stack("A")
    base, hidden = (github.branches()[f"gh/alice/1/{kind}"] for kind in ("base", "head"))
    alice.amend({"shown.txt": "harmless\n"})
    alice.submit()
    sly = alice.git("commit-tree", f"{base}^{{tree}}", "-p", base, "-p", hidden, "-m", "x")
    force(alice, base=sly)
    assert github.files(1) == ["shown.txt"]
    github.review(1)
    head = github.branches()["gh/alice/1/head"]
    force(alice, head=alice.git("commit-tree", "HEAD^{tree}", "-p", head, "-p", sly, "-m", "x"))

    assert "the diff has changed since bob approved, in a.txt" in blockers(alice, 1)[0][0]


@pytest.mark.long
def test_tampered_branches_are_refused(alice, bob, github):
    approved_stack(alice, "A")
    honest = alice.head()
    alice.amend({"evil.txt": "unseen\n"})
    force(alice, orig="HEAD")
    assert "gh/alice/1/orig does not have the diff that the PR shows" in blockers(bob, 1)[0][0]

    alice.git("push", "origin", ":gh/alice/1/orig")
    assert "gh/alice/1/orig is gone" in blockers(bob, 1)[0][0]

    force(alice, orig=honest)
    alice.push_to_trunk("Evil", branch="gh/alice/1/base")
    assert blockers(bob, 1) == [["gh/alice/1/base has commits that its head lacks"]]


@pytest.mark.long
def test_nothing_unreviewed_may_lie_below(alice, bob, github):
    approved_stack(alice, "A")
    alice.stack("Hidden", "B")
    alice.submit("--no-stack", "HEAD")
    github.review(2)
    assert '"Hidden", which no PR has shown' in blockers(bob, 2)[1][0]

    # Nor may it pass for an approved PR by carrying that one's trailers.
    alice.rebase_interactively("pick 0", "fixup 1", "pick 2")
    alice.submit("--no-stack", "HEAD")
    assert '"A", which no PR has shown' in blockers(bob, 2)[1][0]

    github.edit(1, state="closed")
    assert blockers(bob, 2) == [
        ["closed, and this commit has not landed"],
        ["waits for #1 below it"],
    ]


@pytest.mark.long
def test_a_stack_that_was_rearranged_must_be_submitted_again(alice, bob, github):
    approved_stack(alice, "A", "B", "C")
    alice.rebase_interactively("pick 1")

    assert blockers(alice) == [["its new place in the stack is not submitted"]]
    alice.submit()
    assert blockers(bob, 3)[-1] == ["#2 below it has since been moved within the stack"]


@pytest.mark.long
def test_an_ordinary_pull_request_needs_approval_for_its_present_diff_and_base(alice, github):
    alice.git("push", "origin", "main:release")
    alice.stack("A")
    ordinary_pull(alice, "feature", "Feature")
    github.review(1)
    github.edit(1, base="release")
    assert "retargeted after bob approved" in blockers(alice, 1)[0][0]

    github.review(1)
    alice.stack("B")
    alice.git("push", "origin", "HEAD:feature")
    assert "changed since bob approved, in b.txt" in blockers(alice, 1)[0][0]


def test_force_skips_checks_but_never_review_and_is_recorded(alice, github):
    alice.submitted_stack("A")
    github.set_status(1, "cuda", "failure")
    github.set_status(1, "rocm", "pending")
    forced = "--force", "--reason", "@here `CI`\nis down"

    assert blockers(alice, *forced) == [[NEEDS_APPROVAL]]
    github.review(1)
    assert blockers(alice, "--ignore-failing") == [["1 check still pending: rocm"]]
    land(alice, *forced)

    waiver = "checks were skipped (cuda and rocm): @here `CI` is down"
    assert f"\nStacktool-Waived: {waiver}\n" in message_on(github)
    assert f"Waived: `` {waiver} ``" in comments_on(github, 1)[0]


def test_ignore_failing_waives_only_what_is_red_now_on_that_pull_request(alice, github):
    approved_stack(alice, "A", "B")
    github.set_status(1, "cuda", "failure")
    github.set_status(2, "cuda", "pending")
    alice.clock = EventfulClock(lambda: github.set_status(2, "cuda", "failure"))

    result = land(alice, "--ignore-failing", "--wait", expect=3)

    assert result.column("blockers") == [[], ["1 check failed: cuda"]]
    land(alice, "--ignore-failing")
    assert "Stacktool-Waived: failing checks were ignored: cuda\n" in message_on(github)
    assert "failing checks were ignored: cuda" in comments_on(github, 1)[0]


@pytest.mark.long
def test_wait_has_a_time_limit_stops_if_a_head_moves_and_lands_when_ready(alice, bob, github):
    alice.submitted_stack("A")
    github.set_status(1, "cuda", "pending")
    said = bob.refused("land", 1, "--wait", "--timeout", "0.05")
    assert "Gave up after 0.05 min" in said and f"Waiting for #1: {NEEDS_APPROVAL}" in said

    def resubmit():
        alice.amend({"a.txt": "new\n"})
        alice.submit()
        github.review(1)

    bob.clock = EventfulClock(resubmit)
    assert "its head moved from" in bob.run("land", 1, "--wait", expect=3).err

    github.set_status(1, "cuda", "pending")
    bob.clock = EventfulClock(lambda: None, lambda: github.set_status(1, "cuda", "success"))
    land(bob, 1, "--wait")
    assert titles_on(github) == ["A (#1)"]


def test_a_revert_that_quotes_the_trailers_of_its_target_lands_as_itself(alice, github):
    approved_stack(alice, "A")
    quoted = alice.message()
    land(alice)
    alice.check_out("main")
    alice.git("rm", "a.txt")
    alice.commit(f'Revert "A"\n\nThis reverts commit {alice.head()}.\n\n{quoted}', {})
    assert alice.submit().column("pr") == [2]
    github.review(2)

    assert land(alice, 2).column("pr") == [2]
    assert titles_on(github) == ["A (#1)", 'Revert "A" (#2)']


@pytest.mark.parametrize("layout", [(), ("--direct",)], ids=["classic", "direct"])
def test_a_change_of_trunk_voids_approvals(alice, github, layout):
    set_policy(alice, '[land]\nstale_approvals = "keep"\n')
    alice.git("push", "origin", "HEAD:refs/heads/release")
    alice.stack("A", "B")
    alice.run("submit", *layout)
    github.review(1)
    github.review(2)

    alice.run("submit", "--base", "release")

    void = f"{NEEDS_APPROVAL}; its base was forced or retargeted after bob approved"
    assert [each[0] for each in blockers(alice, 2)] == [void, void]
    assert github.writes_by(lambda: alice.run("submit")) == []
    github.review(1)
    github.review(2)
    land(alice, 2)
    assert titles_on(github, "release") == ["Policy", "A (#1)", "B (#2)"]
