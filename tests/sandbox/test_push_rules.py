"""Protection, the cap on refs and required signatures, as git reports them."""


def test_protection_forbids_rewinding_and_deleting(box, author, admin, tips):
    box.protect("t*")
    error = admin.push_fails("--force", two=tips["one"])
    assert "GH006: Protected branch update failed for refs/heads/two" in error
    assert "Cannot force-push" in error
    assert "(protected branch hook declined)" in error
    assert "Cannot delete" in author.push_fails(two="")
    author.push(two=tips["three"], **{"t/nested": tips["two"]})
    author.push(**{"t/nested": ""})
    box.protect("t*", allow_force_pushes=True, allow_deletions=True)
    author.push(two=tips["one"], three="")
    assert author.branches()["two"] == tips["one"]


def test_required_reviews_stop_all_but_admins_and_approved_heads(box, author, admin, tips):
    box.protect("main", approvals=1)
    author.open_pull("one", "main")
    assert "must be made through a pull request" in author.push_fails(main=tips["one"])
    admin.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})
    author.push(main=tips["one"])
    admin.push(main=tips["two"])
    box.protect("main", approvals=1, enforce_admins=True)
    assert "GH006" in admin.push_fails(main=tips["three"])


def test_required_checks_and_pushers(box, author, reviewer, tips):
    box.protect("main", required_checks=["lint"], pushers=["Alice"])
    assert 'check "lint" is expected' in author.push_fails(main=tips["one"])
    box.add_check_run(tips["one"], "lint", conclusion="success")
    assert "not authorized" in reviewer.push_fails(main=tips["one"])
    author.push(main=tips["one"])


def test_a_refused_ref_takes_the_others_along_only_in_an_atomic_push(box, author, tips):
    box.protect("main", approvals=1)
    tip = author.commit("a")
    assert "atomic transaction failed" in author.push_fails("--atomic", main=tip, side=tip)
    assert author.branches() == tips
    assert "[new branch]" in author.push_fails("--push-option=x", main=tip, side=tip)
    assert author.branches() == {**tips, "side": tip}
    assert [line["writes"] for line in box.requests() if line["kind"] == "push"] == [0, 1]


def test_the_cap_refuses_the_whole_push(box, author):
    box.cap_refs_per_push(2)
    error = author.push_fails(a="HEAD", b="HEAD", c="HEAD")
    assert "GH013: Repository rule violations found for refs/heads/a" in error
    assert "Pushes can not update more than 2 branches or tags" in error
    author.push(a="HEAD", b="HEAD")
    assert set(author.branches()) == {"main", "a", "b"}


def test_new_commits_must_carry_a_signature(box, author):
    box.require_signatures(True)
    unsigned = author.commit("a")
    error = author.push_fails(x=unsigned)
    assert "Commits must have verified signatures" in error
    assert unsigned in error
    header, _, message = author.git("cat-file", "commit", unsigned).partition("\n\n")
    (author.home / "signed").write_text(f"{header}\ngpgsig signature\n\n{message}\n")
    signed = author.git("hash-object", "-w", "-t", "commit", str(author.home / "signed"))
    author.push(x=signed)
    assert author.branches()["x"] == signed


def test_only_an_admin_can_read_protection(box, author, admin):
    path = "branches/main/protection"
    assert admin.refused("GET", path, status=404) == "Branch not protected"
    box.protect("main", approvals=2)
    reviews = admin.rest("GET", path)["required_pull_request_reviews"]
    assert reviews["required_approving_review_count"] == 2
    assert author.refused("GET", path, status=404) == "Not Found"
