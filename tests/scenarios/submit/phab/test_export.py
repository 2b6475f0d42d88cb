"""`phab export` makes a pull request of a revision."""

import pytest

from tests.support.phabricator import adding, phabricator_fixture  # noqa: F401


def export(person, *args):
    return person.run("phab", "export", "D1", "--json", *args)


def exported(github, placeholder):
    return github.git("log", "-1", f"--format={placeholder}", "export-D1")


def test_a_revision_is_exported_and_followed(alice, bob, clone_as, github, phabricator):
    phabricator.create(title="Add @x", summary="Why.\nghstack-source-id: 1")
    alice.write({"README.md": "Uncommitted.\n"})
    before = alice.git("status", "--porcelain", "--branch"), alice.head()
    assert github.writes_by(lambda: export(alice, "--dry-run")) == []

    result = export(alice)

    url, (change,) = f"{phabricator.url}/D1", result.changes
    assert (change["head"], change["base"], change["action"]) == ("export-D1", "main", "created")
    assert (change["commit"], github.files(1)) == (exported(github, "%H"), ["new.txt"])
    assert exported(github, "%an %ae %cn") == "Bob bob@127.0.0.1 Alice"
    assert "no address for Bob" in result.err
    assert exported(github, "%B").startswith(
        "Add @x\n\nSummary:\nWhy.\n ghstack-source-id: 1\n\nTest Plan: Ran it.\n\n"
        f"Differential Revision: {url}\n"
    )
    assert (alice.git("status", "--porcelain", "--branch"), alice.head()) == before

    bob.push_to_trunk("Newer")
    carol = clone_as("carol")
    assert github.writes_by(lambda: export(carol)) == []

    phabricator.edit(1, {"title": "Better", "accept": True}, "carol")
    assert export(carol).column("action") == ["updated"]
    assert "Reviewed By: carol\n" in exported(github, "%B")
    assert (github.pull(1)["title"], exported(github, "%P")) == ("Better", alice.head())

    github.edit_body(1, "Why.", "Because.")
    phabricator.update(1, adding("other.txt"))
    phabricator.edit(1, {"title": "Best", "summary": "New words."})
    assert "edited on GitHub" in export(alice).err
    assert (github.files(1), exported(github, "%P")) == (["other.txt"], bob.head())
    assert (github.pull(1)["title"], "Because." in github.body(1)) == ("Best", True)
    (comment,) = github.rest("GET", "issues/1/comments")
    assert comment["body"].endswith(f"was exported from Phabricator, where it is [D1]({url}).")
    assert len(github.pulls()) == 1


@pytest.mark.long
def test_a_change_survives_import_and_export(alice, bob, github, phabricator):
    lines = [f"{number}\n" for number in range(40)]
    bob.push_to_trunk("Start", {"long.txt": "".join(lines), "old.txt": "moved\n", "gone": "x\n"})
    alice.rebase_on_trunk()
    alice.git("mv", "old.txt", "née w.txt")
    alice.git("rm", "gone")
    (alice.path / "README.md").chmod(0o755)
    edited = "".join([*lines[:5], "five \r\n", *lines[6:], "no newline"])
    files = {"long.txt": edited, "empty": "", "README.md": "# kernels\n"}
    alice.commit("Change", files, "--author", "Zoë Doe <zoe@example.org>")
    alice.submit()
    bob.run("phab", "import", "1")

    export(bob)

    assert exported(github, "%T") == alice.head("HEAD^{tree}")
    assert exported(github, "%an <%ae>") == "Zoë Doe <zoe@example.org>"
    assert "Pull Request:" not in exported(github, "%B")


@pytest.mark.long
def test_nobodys_push_is_overwritten(alice, bob, github, phabricator, sandbox):
    phabricator.create()
    export(alice)
    phabricator.update(1, adding("other.txt"))
    bob.check_out("export-D1")
    bob.amend({"new.txt": "Bob's fix\n"})

    as_bob = f"GIT_CONFIG_NOSYSTEM=1 git -C {bob.path}"
    alice.install_hook("pre-push", f"{as_bob} push --force origin HEAD:export-D1")
    assert "not as an export left it" in alice.run("phab", "export", "D1", expect=3).err
    assert exported(github, "%H") == bob.head()

    export(alice, "--force", "--no-verify")
    assert github.files(1) == ["other.txt"]


@pytest.mark.long
def test_a_patch_that_does_not_apply_is_a_conflict(alice, github, phabricator):
    phabricator.create()
    phabricator.create(
        "diff --git a/new.txt b/new.txt\n--- a/new.txt\n+++ b/new.txt\n@@ -1 +1 @@\n-one\n+two\n"
    )
    phabricator.create(
        "diff --git a/b b/b\nnew file mode 100644\nBinary files /dev/null and b/b differ\n"
    )
    phabricator.create(adding(".git/hooks/pre-push"))
    for revision, said in [("D2", "new.txt"), ("D3", "binary file"), ("D4", "invalid path")]:
        assert said in alice.refused("phab", "export", revision, expect=4)

    export(alice)
    alice.run("phab", "export", "D2", "--base", "export-D1")
    assert github.git("show", "export-D2:new.txt") == "two"
    assert alice.run("phab", "export", "D2", "--json").column("base") == ["export-D1"]
    assert "is for export-D1" in alice.refused("phab", "export", "D2", "--base", "main")


@pytest.mark.long
def test_what_cannot_be_exported_is_refused(alice, clone_as, github, phabricator):
    phabricator.create()
    assert "not a revision" in alice.refused("phab", "export", "12", expect=2)
    assert "no revision D9" in alice.refused("phab", "export", "D9", expect=2)
    assert "cannot push" in clone_as("mallory").refused("phab", "export", "D1")
    alice.install_hook("pre-push", "exit 1")
    assert "skip it with --no-verify" in alice.refused("phab", "export", "D1")

    export(alice, "--no-verify")
    github.edit(1, state="closed")
    assert "#1, which is closed" in alice.refused("phab", "export", "D1")
    assert export(alice, "--force").column("pr") == [2]
    phabricator.edit(1, {"abandon": True})
    assert "D1 is abandoned" in alice.refused("phab", "export", "D1")


def test_an_archived_repository_is_not_taken_for_a_lack_of_access(alice, sandbox, phabricator):
    phabricator.create()
    sandbox.set_archived()

    assert "acme/kernels is archived" in alice.refused("phab", "export", "D1")
