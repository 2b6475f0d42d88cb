"""Every kind of clone and remote, with work in progress lying about."""

import pytest

from tests.support.promises import assert_nothing_is_stray


def test_the_working_tree_and_the_index_are_never_touched(alice, github):
    alice.stack("A", "B")
    alice.write({"a.txt": "staged\n"})
    alice.git("add", "a.txt")
    alice.write({"a.txt": "unstaged\n", "untracked.txt": "mine\n"})
    paths = [alice.path / name for name in ("a.txt", "b.txt", "untracked.txt", ".git/index")]

    def state():
        return [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths]

    before = state()
    alice.submit()
    github.edit(1, title="From the web")
    for command in ("status", "sync", "submit", "unlink"):
        alice.run(command)

    assert state() == before
    assert alice.git("branch", "--show-current") == "topic"
    assert alice.git("status", "--porcelain") == "MM a.txt\n?? untracked.txt"


def test_a_linked_worktree_from_a_subdirectory(alice, tmp_path):
    alice.git("worktree", "add", "-b", "linked", tmp_path / "linked")
    linked = alice.at(tmp_path / "linked")
    linked.commit("A\n", {"deep/a.txt": "a\n"})
    alice.install_hook("pre-push", "pwd")

    result = alice.at(linked.path / "deep").submit()

    assert result.err == f"{linked.path}\n"
    assert "Pull-Request" in linked.trailers()
    assert alice.head() == alice.head("origin/main")


def test_a_submodule_gets_the_enterprise_token_only_if_its_host_is_named(alice, sandbox):
    alice.git("submodule", "add", sandbox.clone_url, "inner")
    inner = alice.at(alice.path / "inner")

    assert inner.submitted_stack("A").column("pr") == [1]

    inner.env = {**inner.env, "GH_HOST": ""}
    assert inner.run("auth", "--json").json["source"] == "git's credential helper"


def test_in_the_middle_of_an_interactive_rebase(alice, github):
    alice.submitted_stack("A", "B")
    alice.rebase_interactively("edit 0", "pick 1")
    alice.amend({"a.txt": "new\n"})

    alice.submit()
    alice.git("rebase", "--continue")

    assert alice.submit().column("action") == ["unchanged", "updated"]


def test_a_bare_clone(alice, clone_as):
    alice.stack("A")
    alice.git("push", "origin", "topic")
    bare = clone_as("alice", "--bare", "--branch", "topic")

    assert bare.submit().column("action") == ["created"]


NARROW = [["--depth=1"], ["--filter=blob:none"], ["--filter=tree:0"], ["--single-branch"]]


@pytest.mark.parametrize("options", NARROW)
@pytest.mark.long
def test_narrow_clones_submit_and_take_over_stacks(bob, clone_as, github, options):
    bob.push_to_trunk("Old")
    first = clone_as("alice", *options)
    first.submitted_stack("A", "B")
    first.amend({"a.txt": "new\n"}, at="HEAD~")
    first.submit()
    first.git("gc", "--prune=now")
    github.assert_cost(lambda: first.run("submit"), graphql=1)
    bob.push_to_trunk("Newer")

    second = clone_as("carol", *options)
    second.check_out("gh/alice/2/orig")
    second.amend({"b.txt": "new\n"})
    result = second.submit()

    assert result.column("action") == ["unchanged", "updated"]
    assert_nothing_is_stray(github, result.changes)


@pytest.mark.long
def test_a_shallow_clone_of_a_feature_branch_is_deepened_as_needed(alice, bob, clone_as):
    alice.stack("A", "B", "C")
    alice.git("push", "origin", "topic")
    bob.push_to_trunk("Newer")
    shallow = clone_as("alice", "--depth=1", "--branch", "topic")

    assert "--no-fetch" in shallow.refused("submit", "--no-fetch")
    assert shallow.submit().column("title") == ["A", "B", "C"]


@pytest.mark.long
def test_a_stale_copy_of_the_trunk_does_not_turn_its_commits_into_pull_requests(
    alice, bob, sandbox
):
    bob.push_to_trunk("Theirs")
    alice.git("pull", sandbox.clone_url, "main")
    alice.stack("A")
    bob.push_to_trunk("Newer")

    assert alice.submit().column("title") == ["A"]


def test_no_fetch_makes_no_fetch(alice, bob, github):
    alice.stack("A")
    bob.push_to_trunk("Newer")

    assert ("fetch", 0) not in github.traffic(lambda: alice.submit("--no-fetch"))


def test_the_users_git_settings_change_nothing(alice, github):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.stack("C")
    alice.git("tag", "--annotate", "--message=private", "private")
    alice.git("replace", "--graft", "HEAD", "origin/main")
    for key, value in {
        "color.ui": "always",
        "core.abbrev": "5",
        "diff.external": "false",
        "diff.noprefix": "true",
        "i18n.logOutputEncoding": "UTF-16",
        "log.showSignature": "true",
        "push.default": "nothing",
        "push.gpgSign": "true",
        "push.followTags": "true",
        "push.useForceIfIncludes": "true",
        "remote.origin.mirror": "true",
        "remote.origin.push": "refs/heads/*:refs/heads/elsewhere/*",
        "remote.origin.fetch": "+refs/heads/main:refs/remotes/origin/main",
        "remote.pushDefault": "nowhere",
    }.items():
        alice.git("config", key, value)
    alice.env = {**alice.env, "GIT_DIFF_OPTS": "-u0", "LANGUAGE": "de"}

    result = alice.run("submit", "--json", "--only-changed")

    assert result.column("action") == ["updated", "skipped", "created"]
    assert github.git("for-each-ref", "refs/tags", "refs/heads/elsewhere") == ""


@pytest.mark.parametrize(
    ("url", "rewrite"),
    [
        ("git@work:acme/kernels.git", None),
        ("corp:acme/kernels", ("ssh://git@work/", "corp:")),
        ("https://{host}/acme/kernels", ("git@work:", "https://{host}/")),
    ],
)
@pytest.mark.long
def test_an_ssh_alias_is_resolved_for_the_api_and_used_for_the_push(alice, sandbox, url, rewrite):
    alice.install_program(
        "ssh",
        'case "$*" in *-G*) echo "hostname 127.0.0.1"; exit;; esac\n'
        f'echo "$*" >> {alice.path.parent}/ssh.log\n'
        f'case "$*" in *receive-pack*) exec git receive-pack {sandbox.git_dir};; esac\n'
        f"exec git upload-pack {sandbox.git_dir}",
    )
    alice.git("remote", "set-url", "origin", url.format(host=sandbox.host))
    if rewrite:
        alice.git("config", f"url.{rewrite[0]}.insteadOf", rewrite[1].format(host=sandbox.host))

    assert alice.submitted_stack("A").column("pr") == [1]
    assert "git@work git-receive-pack" in (alice.path.parent / "ssh.log").read_text()


def test_a_renamed_repository_gets_no_duplicate_pull_requests(alice, github, sandbox):
    alice.submitted_stack("A")
    sandbox.rename("new-org/kernels.cu")
    alice.stack("B")

    assert alice.submit("--label", "perf").column("pr") == [1, 2]
    assert [label["name"] for label in github.pull(2)["labels"]] == ["perf"]
    assert all(exchange.status < 300 for exchange in sandbox.rest_exchanges)

    alice.git("remote", "set-url", "origin", sandbox.clone_url)
    github.assert_cost(lambda: alice.run("submit"), graphql=1)
    assert alice.run("status", "--local", "--json").column("pr") == [1, 2]


def test_the_only_remote_may_have_any_name_and_several_need_a_choice(alice):
    alice.git("remote", "rename", "origin", "upstream")
    assert alice.submitted_stack("A").column("pr") == [1]

    alice.git("remote", "add", "mine", "/nowhere")
    assert "git config stacktool.remote NAME" in alice.refused("submit", expect=2)


def test_a_shallow_copy_of_the_branches_causes_no_needless_push(alice, clone_as, github):
    alice.submitted_stack("A")
    alice.amend({"a.txt": "new\n"})
    alice.submit()
    shallow = clone_as("alice", "--depth=2", "--no-single-branch")
    shallow.git("switch", "--detach", "origin/gh/alice/1/orig")

    assert github.writes_by(shallow.submit) == []
