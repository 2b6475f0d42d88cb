"""Fetching and pushing with real git."""

import os

import pytest

from tests.sandbox.actors import in_git_dir


def test_a_clone_has_one_commit_on_main(author):
    assert author.git("log", "--format=%D") == "HEAD -> main, origin/main, origin/HEAD"
    assert author.git("ls-files") == "README.md"


@pytest.mark.parametrize("protocol", ["0", "2"])
def test_each_fetch_and_push_is_one_line_in_the_log(box, author, protocol):
    author.git("config", "protocol.version", protocol)
    author.commit("a")
    author.push(x="HEAD", y="HEAD")
    author.push(x="HEAD")
    author.git("fetch")
    author.push(x="")
    author.push(y="HEAD")
    assert box.requests() == [
        {"kind": kind, "user": "alice", "writes": writes}
        for kind, writes in [
            ("fetch", 0),
            ("push", 2),
            ("push", 0),
            ("fetch", 0),
            ("push", 1),
            ("push", 0),
        ]
    ]


def test_a_push_too_large_for_one_buffer_is_still_one_operation(box, author, reviewer):
    content = os.urandom(100_000).hex()
    author.git("config", "http.postBuffer", "70000")
    author.commit("large", content)
    box.clear_requests()
    author.push(main="HEAD")
    assert box.requests() == [{"kind": "push", "user": "alice", "writes": 1}]
    assert (reviewer.clone / "large").read_text() == content


def test_a_fetch_of_many_refs_may_compress_its_request(box, author):
    author.git("status")
    commits = "".join(
        f"commit refs/heads/b{n}\ncommitter A <a@example.com> {n} +0000\ndata 0\n\n"
        for n in range(60)
    )
    in_git_dir(box, "fast-import", "--quiet", stdin=commits)
    author.git("fetch")
    assert len(author.git("for-each-ref", "refs/remotes/origin/b*").splitlines()) == 60


def test_shallow_partial_clones_can_fetch_any_commit_and_push(box, author, tips):
    in_git_dir(box, "branch", "--delete", "--force", "one", "two")
    options = ["--depth=1", "--filter=blob:none", "--no-checkout", "--branch=three"]
    author.run("git", "clone", *options, box.clone_url, "clone", cwd=author.home)
    author.clone = author.home / "clone"
    assert author.git("rev-list", "--count", "HEAD") == "1"
    assert "?" in author.git("rev-list", "--objects", "--missing=print", "HEAD")
    author.git("fetch", "origin", tips["one"])
    assert author.git("rev-parse", "FETCH_HEAD") == tips["one"]
    box.protect("main")
    tip = author.commit("a")
    author.push(main="HEAD")
    assert author.branches()["main"] == tip


def test_pull_refs_follow_the_head_outlive_it_and_are_read_only(author, pull, tips):
    author.push(one=tips["two"])
    author.push(one="")
    assert author.git("ls-remote", "origin", "refs/pull/*") == f"{tips['two']}\trefs/pull/1/head"
    assert "hidden ref" in author.git_fails("push", "origin", f"{tips['three']}:refs/pull/1/head")


def test_a_reader_may_fetch_but_not_push(reader):
    assert "Permission to acme/kernels.git denied to mallory" in reader.push_fails(x="HEAD")


def test_a_stranger_does_not_see_the_repository(box, author):
    author.git("status")
    box.add_user("alice", "none")
    assert "Repository not found" in author.git_fails("fetch")
    assert author.refused("GET", "", status=404) == "Not Found"


def test_an_expired_token_opens_nothing(box, author):
    author.git("status")
    box.expire_token("alice")
    assert "Authentication failed" in author.git_fails("fetch")
    assert author.refused("GET", "/user", status=401) == "Bad credentials"
    assert author.post_graphql("{ viewer { login } }").status_code == 401


def test_the_token_goes_to_no_other_host_and_into_no_keychain(box, author):
    store = author.home / "stored"
    author.git("config", "--global", "credential.helper", f"store --file={store}")
    author.git("fetch")
    assert not store.exists()
    helper = author.git("config", "--get-urlmatch", "credential.helper", "https://other.test")
    assert box.token("alice") not in helper


def test_the_server_ignores_the_git_variables_of_its_process(author, tips, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_NAMESPACE", "elsewhere")
    assert author.branches() == tips


def test_the_default_branch_can_change_and_cannot_be_deleted(box, author, tips):
    box.set_default_branch("two")
    assert author.git("branch", "--show-current") == "two"
    assert author.repository("defaultBranchRef { name }") == {"defaultBranchRef": {"name": "two"}}
    assert "current branch" in author.push_fails(two="")


def test_an_archived_repository_takes_no_writes(box, author, pull):
    box.set_archived(True)
    assert "archived" in author.push_fails(x="HEAD")
    assert "archived" in author.refused("PATCH", "pulls/1", {"title": "x"}, status=403)
    assert author.repository("isArchived") == {"isArchived": True}
