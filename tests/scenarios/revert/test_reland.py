"""`reland` restores just what was reverted."""

from tests.support.reverts import (  # noqa: F401
    AFTER,
    BEFORE,
    KERNEL,
    NEW_KERNEL,
    change,
    kernels_fixture,
    numbered,
    repo_fixture,
)


def test_a_reland_is_the_authors_and_is_a_new_change(kernels):
    assert "nothing to do" in kernels.run("reland", "D100").err
    kernels.land(change(200, BEFORE, "Revert D100"))

    kernels.run("reland", "7", "-m", "The driver is fixed.")

    assert kernels.tree() == kernels.tree(kernels.fix)
    assert kernels.git("log", "-1", "--format=%an %cn") == "Ada Mona"
    message = kernels.message()
    assert message.startswith(
        'Reland "Round the gradient"\n\nThe driver is fixed.\n\nReland of D100'
    )
    assert "Fixes #3 on MI300." in message
    for words in ("Differential Revision", "/pull/7", "Reviewed By", "fbshipit"):
        assert words not in message
    assert "nothing to do" in kernels.run("reland", "D100").err

    # It is mended in review, and that is the version which a second revert must take out.
    kernels.write(KERNEL, NEW_KERNEL.replace("store_rounded", "store_checked"))
    kernels.git("commit", "--all", "--amend", "--no-edit")
    kernels.push()
    assert kernels.show()["state"] == "relanded"
    kernels.revert()
    kernels.push()
    assert (kernels.tree(), kernels.show()["state"]) == (
        kernels.tree(f"{kernels.fix}~"),
        "reverted",
    )


def test_guards_come_out_though_the_code_around_them_has_changed(kernels):
    kernels.revert("--path", "*.cu", "--keep-on", "rocm")
    edited = kernels.read(KERNEL).replace("__syncthreads", "__syncwarp")
    kernels.land(("Move\n", {KERNEL: None, "moved.cu": edited}))
    beside = edited.replace("  {%- endif %}\n}", "  {%- endif %}\n  done();\n}")
    kernels.land(("Right below a guard\n", {"moved.cu": beside}))

    kernels.run("reland", "HEAD~2")

    assert kernels.read("moved.cu") == NEW_KERNEL.replace("__syncthreads", "__syncwarp").replace(
        "sum);\n}", "sum);\n  done();\n}"
    )


def test_a_commit_that_reverted_two_changes_gives_back_only_one(kernels):
    kernels.land(change(101, {"other.c": "x\n"}))
    kernels.land(("Revert D100, D101\n", BEFORE | {"other.c": None}))

    kernels.run("reland", "D100")

    assert kernels.changed() == list(AFTER)


def test_a_conflict_names_its_cause_and_can_be_settled_by_hand(repo):
    repo.land(("Start\n", {"a.c": numbered()}), change(100, {"a.c": numbered(l5="A")}))
    repo.land(("Revert D100\n", {"a.c": numbered()}), ("Retune\n", {"a.c": numbered(l5="B")}))

    assert '"Retune" changes a.c' in repo.run("reland", "D100", expect=4).err
    repo.run("reland", "D100", "--edit", expect=4)
    repo.write("a.c", numbered(l5="A + B"))
    assert "reland --continue" in repo.run("revert", "--continue", expect=2).err
    repo.run("reland", "--continue")

    assert repo.git("log", "-1", "--format=%an: %s") == 'Ada: Reland "Change"'
