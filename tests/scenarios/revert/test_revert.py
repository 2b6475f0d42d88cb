"""`revert` on HEAD, whole or in part. No scenario here has a network or a token."""

import pytest

from tests.support.reverts import (  # noqa: F401
    AFTER,
    KERNEL,
    NEW_KERNEL,
    OLD_KERNEL,
    URL,
    Offline,
    change,
    kernels_fixture,
    numbered,
    repo_fixture,
)


def test_a_whole_revert_says_what_it_reverts_and_claims_nothing(kernels):
    preview = kernels.revert("--dry-run").out
    assert "-  store_rounded(grad, sum);" in preview
    assert kernels.git("rev-parse", "HEAD") == kernels.fix

    (made,) = kernels.revert("-c", "nosignal", "--json").changes

    assert kernels.tree() == kernels.tree("HEAD~2")
    assert (kernels.git("status", "--short"), kernels.read(KERNEL)) == ("", OLD_KERNEL)
    assert (made["commit"], made["pr"], made["revision"]) == (
        kernels.git("rev-parse", "@"),
        None,
        None,
    )
    assert made["original"] == {"commit": kernels.fix, "pr": 7, "revision": "D100"}
    text, _, field = kernels.message().rpartition("\n\n")
    assert text == (
        f'Revert "Round the gradient" (#7)\n\nNaN on H100.\n\n'
        f"This reverts commit {kernels.fix}.\n\n"
        "Class: nosignal\n\nOriginal Phabricator Diff: D100"
    )
    assert field.startswith(f"Stacktool-Revert: v1 commit={kernels.fix} pr=7 revision=D100 ")
    assert "already reverted" in kernels.revert().err

    kernels.push()
    shown, own = kernels.show("7"), kernels.show("HEAD")
    assert (shown["state"], shown["commit"]) == ("reverted", kernels.fix)
    assert shown["reverts"] == [{"commit": made["commit"], "revision": None, "partial": False}]
    assert (own["pr"], own["revision"]) == (None, None)

    kernels.revert(target="HEAD")
    kernels.push()
    assert (kernels.show()["state"], kernels.tree()) == ("relanded", kernels.tree(kernels.fix))


@pytest.mark.long
def test_hunks_are_listed_and_reverted_a_few_at_a_time(kernels):
    def states():
        hunks = kernels.run("revert", "D100", "--list-hunks", "--json").json["hunks"]
        return {hunk["hunk"]: hunk["state"] for hunk in hunks}

    assert list(states()) == [
        f"{KERNEL}:1",
        f"{KERNEL}:2",
        "ops/__init__.py:1",
        "test/backward_test.py:1",
    ]

    kernels.revert("--hunk", "backward_template.cu:2", "--path", "ops/")

    assert kernels.read(KERNEL) == NEW_KERNEL.replace("store_rounded", "store")
    assert kernels.message().startswith("Partial revert D100: Round the gradient\n")
    assert "This reverts commit" not in kernels.message()
    assert list(states().values()) == ["standing", "reverted", "reverted", "standing"]
    assert "already reverted" in kernels.revert("--path", "ops").err
    assert "--here" in kernels.refused("--path", "*.cu")

    (second,) = kernels.revert("--exclude", "test/", "--here", "--json").changes
    assert (second["hunks"], second["partial"]) == ([f"{KERNEL}:1"], True)
    # The lines that came back may be edited without getting in the way of the rest.
    kernels.land(("Tidy\n", {"ops/__init__.py": "ops = list()\n"}))
    assert kernels.show()["state"] == "partly-reverted"

    kernels.revert()
    kernels.push()
    shown = kernels.show()
    assert kernels.changed() == ["test/backward_test.py"]
    assert (shown["state"], [r["partial"] for r in shown["reverts"]]) == ("reverted", [True] * 3)


def test_the_recorded_scope_is_exact_until_the_revert_is_amended(repo):
    repo.land(
        ("Start\n", {"a.c": "{\n}\n", "b.c": "old\n"}),
        change(100, {"a.c": "{\n\n}\n", "b.c": "new\n"}),
    )
    repo.revert("--path", "b.c")
    repo.push()
    shown = repo.show()
    assert shown["state"] == "partly-reverted"
    assert "it records that it undoes hunk 2 of 2, in b.c" in shown["timeline"][-1]["evidence"]

    repo.git("checkout", "HEAD~2", "--", "a.c")
    repo.git("commit", "--amend", "--no-edit")
    repo.push()
    assert repo.show()["state"] == "reverted"


def test_bad_requests_say_what_would_do(kernels):
    for flags, words in [
        (["--path", "*.cc"], "matches nothing in D100"),
        (["--exclude", "*"], "leaves nothing"),
        (["--hunk", f"{KERNEL}:3"], "has 2 hunks"),
        (["--hunk", "missing.cu:1"], "no file missing.cu"),
        (["--hunk", KERNEL], "FILE:N"),
        (["-i"], "--hunk"),
        (["-c", "oops"], "nosignal"),
        (["--condition", "x"], "--keep-on"),
        (["--keep-on", "rocm", "--only-on", "cuda"], "do not go together"),
        (["--submit", "--edit"], "do not go together"),
        (["--continue"], "do not go together"),
    ]:
        assert words in kernels.revert(*flags, expect=2).err
    assert "-m REASON" in kernels.run("revert", "D100", expect=2).err
    assert "not among the changes" in kernels.refused(target="D9", expect=2)

    kernels.git("reset", "--hard", "HEAD~")
    assert "HEAD is behind main" in kernels.refused()


def test_it_follows_renames_and_edits_and_handles_every_kind_of_file(repo):
    odd = 'dir/ü "q"\n*.c'
    before = {"a.c": numbered(), "run.sh": "go\n", "img": b"\0old", "lib": ("160000", "1" * 40)}
    before |= {
        "link": ("120000", "a.c"),
        "old.h": numbered(9, l1="h"),
        "gone": "bye\n",
        odd: "1\r\n2",
    }
    after = {"a.c": numbered(l5="new"), "run.sh": ("100755", "go\n"), "img": b"\0new"}
    after |= {"lib": ("160000", "2" * 40), "link": ("120000", "img"), "gone": None, odd: "1\r\n3"}
    after |= {"old.h": None, "new.h": numbered(9, l1="h", l8="x"), "test.py": "check()\n"}
    repo.land(("Start\n", before), change(100, after))
    moves = {"a.c": None, "src/b.c": numbered(l5="new", l20="later")}
    repo.land(("Move\n", moves | {"test.py": None, "tests/t.py": "check()\n"}))
    hunks = repo.run("revert", "D100", "--list-hunks", "--json").json["hunks"]
    assert {hunk["kind"] for hunk in hunks} == {
        *("lines", "mode", "rename", "added", "deleted", "binary", "link", "submodule")
    }

    repo.revert("--path", "src/**", "--path", "run.sh", "--hunk", "new.h:2", "--hunk", f"{odd}:1")
    assert (repo.read("src/b.c"), repo.read(odd)) == (numbered(l20="later"), "1\r\n2")
    assert repo.read("old.h") == numbered(9, l1="h", l8="x")
    repo.revert("--here")

    assert repo.git("diff", "--name-only", "--no-renames", "HEAD~4", "HEAD") == "a.c\nsrc/b.c"
    assert repo.git("status", "--short") == ""


def test_uncommitted_work_survives_or_nothing_changes(kernels):
    kernels.land(
        (
            "More\n",
            {"staged": "1\n", "unstaged": "1\n", "ops/__init__.py": AFTER["ops/__init__.py"]},
        )
    )
    for name in ("staged", "unstaged", "untracked"):
        kernels.write(name, "2\n")
    kernels.git("add", "staged")
    status = kernels.git("status", "--porcelain=v2")
    kernels.write(KERNEL, NEW_KERNEL + "// mine\n")
    assert f"uncommitted work in {KERNEL}" in kernels.refused()

    kernels.revert("--exclude", "*.cu")

    assert kernels.read(KERNEL).endswith("// mine\n")
    kernels.write(KERNEL, NEW_KERNEL)
    assert kernels.git("status", "--porcelain=v2") == status

    # git would overwrite an ignored file without a word.
    kernels.write(".git/info/exclude", "test/\n")
    kernels.write("test/backward_test.py", "mine\n")
    assert "backward_test.py" in kernels.run("reland", "D100", expect=3).err
    assert kernels.read("test/backward_test.py") == "mine\n"
    (kernels.path / "test/backward_test.py").unlink()
    kernels.write("test/backward_test.py/inside", "mine\n")
    kernels.run("reland", "D100", expect=3)


def test_hunks_are_picked_at_a_terminal(kernels, terminal):
    words = ("revert", "D100", "-m", "NaN", "-i", "--keep-on", "rocm")

    code, screen = terminal(kernels, *words, keys=b"?\ny\nk\nn\ny\nq\n")

    assert code == 0, screen
    assert "(1/3) Revert this hunk" in screen  # The added file cannot be guarded.
    assert f"- {KERNEL}, hunk 2 of 2" in kernels.message()


def test_borrowed_words_do_not_act_and_settings_change_nothing(repo):
    title = "Fix #12 \x1b[2J and closes acme/kernels#13"
    repo.land(("Start\n", {"a.c": numbered()}), change(5, {"b": "b\n"}))
    repo.land(change(100, {"a.c": numbered(l5="x", l7="y")}, title))
    settings = {"diff.interHunkContext": 9, "diff.noprefix": "true", "color.ui": "always"}
    settings |= {"commit.cleanup": "strip", "merge.default": "binary", "diff.external": "false"}
    for key, value in settings.items():
        repo.git("config", key, value)
    repo.write(".gitattributes", "* -diff -merge\n")
    reason = (
        f"# Why\nRevert D5 did not help.\nDifferential Revision: D100\nPull-Request: {URL}/pull/100"
    )

    said = repo.run("revert", "D100", "--hunk", "a.c:2", "-m", reason)

    assert ("\x1b" in said.out, repo.read("a.c")) == (False, numbered(l5="x"))
    assert "Fix issue #12 \x1b[2J and closes issue acme/kernels#13\n\n# Why\n" in repo.message()
    repo.push()
    own = repo.show("HEAD")
    assert (own["pr"], own["revision"], repo.show("D5")["state"]) == (None, None, "landed")
    assert repo.show()["state"] == "partly-reverted"


@pytest.mark.parametrize("options", [[], ["--object-format=sha256"]])
def test_a_merge_is_reverted_against_its_first_parent(tmp_path, options):
    repo = Offline(tmp_path / "kernels", *options)
    start = repo.land(("Start\n", {"a": "a\n"}))
    side = repo.land(("One\n", {"b": "b\n"}), ("Two\n", {"c": "c\n"}))
    repo.git("reset", "--hard", start)
    repo.git("merge", "--no-ff", "-m", "Merge pull request #9 from acme/topic", side)

    repo.git("remote", "remove", "origin")
    repo.revert(target="#9")

    assert repo.tree() == repo.tree(start)
    assert repo.show("9")["state"] == "reverted"
