"""`land` by push: what reaches the trunk, and what becomes of the pull requests."""

from functools import partial

import pytest

from tests.support.faults import COMMENT, PUSH, failing, meanwhile
from tests.support.landing import (
    approved_stack,
    assert_finished,
    blockers,
    comments_on,
    land,
    message_on,
    ordinary_pull,
    set_policy,
    titles_on,
)

# Under a cap on refs, the first push is rejected whole.
SPLIT_PUSH = PUSH.nth(2)


def test_a_stack_lands_in_two_pushes_from_a_bare_clone_and_only_once(alice, bob, clone_as, github):
    carol = clone_as("carol", "--bare")
    approved_stack(alice, "A", "B", "C")
    bob.push_to_trunk("Newer")
    results = []

    writes = github.writes_by(lambda: results.append(land(carol, 3)))

    assert sum(kind == "push" for kind, _ in writes) <= 2
    assert titles_on(github) == ["Newer", "A (#1)", "B (#2)", "C (#3)"]
    assert results[0].column("commit") == github.git("rev-parse", "main~2", "main~", "main").split()
    assert results[0].column("blockers") == [[], [], []]
    assert github.git("ls-tree", "--name-only", "main").split()[-4:] == [
        *("a.txt", "b.txt", "c.txt", "newer.txt")
    ]
    people = github.git("log", "-1", "--format=%an %ad|%cn", "main")
    assert people == alice.git("log", "-1", "--format=%an %ad|Carol")
    assert_finished(github, [1, 2, 3])
    assert comments_on(github, 1)[0].startswith("`carol` landed this on `main` in ")

    for person, target in ((carol, [3]), (alice, []), (alice, [github.git("rev-parse", "main")])):
        outcomes = []
        assert not github.writes_by(lambda: outcomes.append(person.run("land", *target)))  # noqa: B023
        assert "has landed on main already" in outcomes[0].err


@pytest.mark.long
def test_without_a_target_the_ready_run_lands_and_local_work_is_untouched(alice, github):
    approved_stack(alice, "A")
    alice.submitted_stack("B")
    alice.stack("C")
    alice.write({"a.txt": "unstaged\n", "staged.txt": "staged\n"})
    alice.git("add", "staged.txt")
    before = alice.head(), alice.git("status", "--porcelain")
    assert "not submitted yet" in alice.refused("land", "HEAD")

    result = alice.run("land")

    assert titles_on(github) == ["A (#1)"]
    assert result.out == f"landed      #1  {github.git('rev-parse', 'main')[:10]}  A\n"
    assert "#2 B\n" in result.err and "needs 1 approval" in result.err
    assert "not submitted yet" in result.err
    assert (alice.head(), alice.git("status", "--porcelain")) == before
    assert blockers(alice)[1] == ["needs 1 approval from someone with write access"]

    github.review(2)
    assert land(alice).column("action") == ["unchanged", "landed", "skipped"]
    assert_finished(github, [1, 2])


@pytest.mark.long
def test_a_dry_run_shows_the_commits_that_then_land(alice, github):
    approved_stack(alice, "A", "B")
    outcomes = []

    assert not github.writes_by(lambda: outcomes.append(alice.run("land", "--dry-run")))
    planned = land(alice, "--dry-run")

    assert "    B (#2)\n\n    About B.\n" in outcomes[0].out
    assert "Author: Alice <" in outcomes[0].out and "push main" in outcomes[0].out
    assert not any(step.startswith("close") for step in planned.json["plan"])  # They merge.
    assert land(alice).column("message") == planned.column("message")
    assert planned.column("message")[1].strip() == message_on(github)


@pytest.mark.long
def test_each_pull_request_lands_in_its_latest_version_on_the_branch_it_is_for(alice, bob, github):
    alice.git("push", "origin", "main:release/2")
    alice.stack("A", "B")
    alice.submit("--base", "release/2")
    github.review(2)
    alice.git("switch", "--detach", "HEAD~")
    alice.amend({"a.txt": "better\n"})
    alice.submit()
    github.review(1)

    assert "submitted for release/2" in bob.refused("land", 2, "--base", "main", expect=2)
    land(bob, 2)

    assert (titles_on(github), titles_on(github, "release/2")) == ([], ["A (#1)", "B (#2)"])
    assert github.git("show", "release/2:a.txt") == "better"


@pytest.mark.long
def test_a_conflict_names_the_pull_request_and_the_files(alice, bob, github):
    approved_stack(alice, "A", "B", "C")
    bob.push_to_trunk("Clash", {"b.txt": "other\n"})
    # Neither the lander's settings nor attributes outside the trunk may paper over it.
    bob.git("config", "merge.default", "union")
    bob.write({".gitattributes": "* merge=union\n", ".git/info/attributes": "* merge=union\n"})

    said = bob.refused("land", 3, expect=4)

    assert "#2 B\n" in said and "conflicts with main in b.txt" in said
    assert alice.run("status", "--json").column("blockers") == blockers(bob, 3, expect=4)

    bob.push_to_trunk("Union", {".gitattributes": "b.txt merge=union\n"})
    land(alice)
    assert github.git("show", "main:b.txt") == "other\nb"


@pytest.mark.long
def test_a_lost_race_is_judged_afresh(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    with meanwhile(sandbox, PUSH, "before", lambda: bob.push_to_trunk("Racer")):
        land(alice, 1)
    assert titles_on(github) == ["Racer", "A (#1)"]

    alice.rebase_on_trunk()
    approved_stack(alice, "B")
    stricter = {".stacktool.toml": "[land]\napprovals = 2\n"}
    with meanwhile(sandbox, PUSH, "before", lambda: bob.push_to_trunk("Stricter", stricter)):
        assert "needs 1 more approval" in alice.run("land", 2, expect=3).err
    assert titles_on(github)[-1] == "Stricter"


def test_a_rejected_push_leaves_the_pull_request_and_its_branches_alone(alice, github, sandbox):
    set_policy(alice, '[land]\nvia = "push"\n')
    approved_stack(alice, "A")
    sandbox.protect("main", approvals=1)

    assert "GH006" in alice.refused("land")
    assert (github.pull(1)["state"], len(github.branches())) == ("open", 3)


@pytest.mark.long
def test_a_push_to_a_head_stops_a_landing_before_and_is_kept_after(alice, bob, github, sandbox):
    approved_stack(alice, "A", "B")
    late = partial(bob.push_to_trunk, "Late", branch="gh/alice/2/head")

    with meanwhile(sandbox, PUSH, "before", late):
        assert "its head moved from" in alice.run("land", 2, expect=3).err
    assert (titles_on(github), len(github.pulls("open"))) == ([], 2)

    late = partial(bob.push_to_trunk, "Later", branch="gh/alice/1/head")

    with meanwhile(sandbox, PUSH, "after", late):
        assert "gh/alice/1/head was kept" in alice.run("land", 1).err
    assert github.branches()["gh/alice/1/head"] == bob.head()
    assert "later.txt" not in github.git("ls-tree", "main")


@pytest.mark.long
def test_a_late_push_that_shows_after_the_comment_gets_a_warning(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    late = partial(bob.push_to_trunk, "Late", branch="gh/alice/1/head")
    sandbox.lag(requests=50)

    with failing(sandbox, COMMENT, "after", "502", late):
        alice.run("land", 1)

    _, warning = comments_on(github, 1)
    assert "those changes have not landed" in warning
    assert github.branches()["gh/alice/1/head"] == bob.head()


@pytest.mark.long
def test_a_rule_that_guards_the_bases_does_not_stop_a_landing(alice, github, sandbox):
    approved_stack(alice, "A")
    sandbox.protect("gh/alice/1/base", approvals=1)

    assert "The branches were kept" in alice.run("land", 1).err

    assert titles_on(github) == ["A (#1)"]
    assert (github.pull(1)["state"], len(comments_on(github, 1))) == ("closed", 1)


@pytest.mark.long
def test_what_is_pushed_during_a_split_push_is_neither_landed_nor_lost(alice, bob, github, sandbox):
    approved_stack(alice, "A", "B")
    sandbox.cap_refs_per_push(2)
    late = partial(bob.push_to_trunk, "Late", branch="gh/alice/2/head")

    with meanwhile(sandbox, SPLIT_PUSH, "after", late):
        result = alice.run("land", 2)

    assert titles_on(github) == ["A (#1)", "B (#2)"]
    assert "late.txt" not in github.git("ls-tree", "main")
    assert github.branches()["gh/alice/2/head"] == bob.head()
    assert (github.pull(2)["state"], len(comments_on(github, 2))) == ("open", 2)
    assert "#2 was pushed to meanwhile" in result.err
    assert "but has changed since" in blockers(alice, 2)[-1][0]
    assert_finished(github, [1])


@pytest.mark.long
def test_a_late_push_outlives_the_closing_of_its_pull_request(alice, bob, github, sandbox):
    set_policy(alice, '[land]\nmessage = "phabricator"\n')
    sandbox.close_by_keywords()
    approved_stack(alice, "A")
    late = partial(bob.push_to_trunk, "Late", branch="gh/alice/1/head")
    sandbox.cap_refs_per_push(1)

    with meanwhile(sandbox, SPLIT_PUSH, "before", late):
        assert "#1 was pushed to meanwhile" in alice.run("land", 1).err

    assert github.branches()["gh/alice/1/head"] == bob.head()
    assert "those changes have not landed" in comments_on(github, 1)[1]


@pytest.mark.long
def test_a_commit_that_only_mentions_a_pull_request_is_not_its_landing(alice, bob, github):
    lines = "".join(f"{number}\n" for number in range(20))
    set_policy(alice, "", {"k.txt": lines})
    alice.commit("A\n", {"k.txt": lines + "end\n"})
    alice.submit()
    github.review(1)
    bob.push_to_trunk("Make room (#1)", {"k.txt": "top\n" + lines})

    assert land(bob, 1).column("action") == ["landed"]


@pytest.mark.long
def test_the_rest_of_a_stack_lands_whatever_became_of_the_lines_below_it(alice, bob, github):
    alice.commit("A\n", {"k.txt": "a\n"})
    alice.commit("B\n", {"k.txt": "b\n"})
    alice.submit()
    alice.git("revert", "--no-edit", "HEAD")
    alice.submitted_stack("D")
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    alice.amend({"d.txt": "new\n"})
    alice.submit("--only-changed")
    for number in range(1, 5):
        github.review(number)

    land(bob, 3)

    assert land(bob, 4).column("action") == ["unchanged"] * 3 + ["landed"]


@pytest.mark.not_with_git("signing", reason="It starts without signing.")
def test_landed_commits_are_signed(alice, github, sandbox):
    approved_stack(alice, "A")
    sandbox.add_ruleset("main", signatures=True)
    assert "signatures" in alice.refused("land")
    signer = (
        "cat >/dev/null; echo '\\n[GNUPG:] SIG_CREATED ' >&2; echo '-----BEGIN PGP SIGNATURE-----'"
    )
    alice.git("config", "gpg.program", alice.install_program("signer", signer))
    alice.git("config", "commit.gpgSign", "true")

    land(alice)

    assert "\ngpgsig " in github.git("cat-file", "commit", "main")


@pytest.mark.long
def test_a_long_lived_branch_outlives_its_pull_request(alice, bob, github, sandbox):
    for branch in ("develop", "stable"):
        bob.check_out("main")
        bob.stack(branch)
        github.review(ordinary_pull(bob, branch, f"Promote {branch}"), login="carol")
    sandbox.protect("stable", allow_deletions=True)
    sandbox.delete_heads_on_merge()
    alice.check_out("develop")
    alice.stack("A")
    alice.submit("--base", "develop")

    assert "develop was kept for #3" in bob.run("land", 1).err
    land(bob, 2)

    assert github.git("branch", "--list", "develop", "stable").split() == ["develop", "stable"]


@pytest.mark.long
def test_lag_and_a_cap_on_refs_still_end_in_merged_pull_requests(alice, clone_as, github, sandbox):
    approved_stack(alice, "A", "B")
    alice.push_to_trunk("Newer")
    sandbox.lag(requests=3)
    sandbox.cap_refs_per_push(2)

    land(clone_as("bob", "--depth=1"), 2)

    assert_finished(github, [1, 2])


@pytest.mark.long
def test_an_ordinary_pull_request_is_squashed_and_its_children_survive(alice, bob, github):
    github.sandbox.delete_heads_on_merge()
    alice.commit("One\n\nSigned-off-by: Alice <alice@example.com>\n")
    alice.commit("Two\n", None, "--author", "Dana <dana@example.com>")
    ordinary_pull(alice, "feature", "The feature", "Why.\r\n")
    alice.commit("Three\n")
    ordinary_pull(alice, "child", "The child", base="feature")
    github.review(1)

    result = bob.run("land", 1)

    assert titles_on(github) == ["The feature (#1)"]
    assert github.git("diff", "--name-only", "main~", "main").split() == ["one.txt", "two.txt"]
    assert github.git("log", "-1", "--format=%an", "main") == "Alice"
    credits = github.git("log", "-1", "--format=%(trailers:only)", "main")
    assert (
        "Co-authored-by: Dana <dana@example.com>" in credits and "Signed-off-by: Alice" in credits
    )
    assert [(p["state"], p["base"]["ref"]) for p in github.pulls()] == [
        ("closed", "main"),
        ("open", "main"),
    ]
    assert github.git("branch", "--list", "feature") == ""
    assert "#2 stood on #1, and now targets main" in result.err
    assert not github.writes_by(lambda: bob.run("land", 1))


@pytest.mark.long
def test_a_fork_lands_and_its_approval_survives_a_forced_rebase(bob, clone_as, github, sandbox):
    mallory = clone_as("mallory")
    mallory.stack("Fix")
    sandbox.propose_from_fork("mallory", mallory.path, "main", "Fix it", "")
    github.review(1)
    bob.push_to_trunk("Newer")
    mallory.rebase_on_trunk()
    sandbox.propose_from_fork("mallory", mallory.path, "main", "Fix it", "")

    assert "no write access" in mallory.refused("land", 1)
    land(bob, 1)

    assert github.git("log", "-1", "--format=%an: %s", "main") == "Mallory: Fix it (#1)"
    assert (github.pull(1)["state"], len(comments_on(github, 1))) == ("closed", 1)


@pytest.mark.long
def test_a_child_that_a_deleted_base_closed_is_repaired(alice, github):
    alice.stack("A")
    ordinary_pull(alice, "lower", "Lower")
    alice.stack("B")
    ordinary_pull(alice, "upper", "Upper", base="lower")
    github.rest("PUT", "pulls/1/merge", merge_method="squash")
    alice.git("push", "origin", ":lower")

    assert "stacktool land --repair 2" in alice.refused("land", 2)
    alice.run("land", "--repair", 2)

    assert (github.pull(2)["state"], github.pull(2)["base"]["ref"]) == ("open", "main")
    assert github.git("branch", "--list", "lower") == ""
    github.review(2)
    land(alice, 2)
    assert titles_on(github)[-1] == "Upper (#2)"


@pytest.mark.long
def test_the_merge_button_on_a_stacked_pull_request_is_no_landing(alice, github):
    approved_stack(alice, "A", "B")
    github.rest("PUT", "pulls/1/merge", merge_method="squash")

    said = alice.refused("land", 2)

    assert "merged into gh/alice/1/base, but this commit has not landed" in said
    assert "stacktool unlink 1" in said and "waits for #1 below it" in said
    alice.run("unlink", 1)
    alice.submit()
    github.review(3)
    land(alice)
    assert titles_on(github) == ["A (#3)", "B (#2)"]


@pytest.mark.long
def test_a_reverted_change_has_not_landed(alice, bob, github):
    approved_stack(alice, "A", "B")
    land(alice, 1)
    bob.check_out("main")
    bob.git("revert", "--no-edit", "HEAD")
    bob.git("push", "origin", "HEAD:main")

    lower, upper = blockers(bob, 2)

    assert lower[0].endswith("but was reverted")
    assert upper == ["waits for #1 below it"]


def test_bad_usage_is_explained(alice):
    for words, said in (
        (["--force"], "--force needs --reason"),
        (["--reason", "x"], "--reason goes with --force"),
        (["--force", "--reason", "x", "--ignore-failing"], "only one"),
        (["--repair"], "takes a TARGET"),
        (["--timeout", "-1"], "not in the range"),
        (["--timeout", "nan"], "not a number"),
        (["7"], "no pull request #7"),
        (["D7"], "D7 is not in the current stack"),
    ):
        assert said in alice.run("land", *words, expect=2).err
    assert "Nothing to land" in alice.run("land").err


def test_a_branch_that_we_did_not_make_is_kept_unless_the_repository_deletes_them(alice, github):
    alice.stack("A")
    github.review(ordinary_pull(alice, "develop", "Promote"))
    alice.stack("B")
    ordinary_pull(alice, "topic", "B", base="develop")

    assert "develop was kept, and is still the base of #2" in alice.run("land", 1).err

    assert (titles_on(github), github.pull(1)["state"]) == (["Promote (#1)"], "closed")
    assert github.git("rev-parse", "develop") == alice.head("HEAD~")
    assert not github.writes_by(lambda: land(alice, 1))
