"""Later changes that stand on the target, and settling a revert by hand."""

import pytest

from tests.support.reverts import URL, change, numbered, repo_fixture  # noqa: F401


def test_a_change_that_edits_the_same_lines_is_found_and_reverted_first(repo):
    repo.land(("Start\n", {"a.c": numbered(), "b.c": numbered(l1="b")}))
    repo.land(
        change(100, {"a.c": numbered(l5="A")}),
        change(101, {"a.c": numbered(l5="A", l25="far")}, "Elsewhere in the file"),
        change(102, {"a.c": None, "moved.c": "top\n" + numbered(l5="A", l25="far")}, "Move"),
        change(103, {"moved.c": "top\n" + numbered(l5="B", l25="far"), "b.c": numbered(l1="B")}),
        change(104, {"b.c": numbered(l1="C")}, "On top of the other file"),
    )

    said = repo.refused(expect=4)
    assert all(words in said for words in ("moved.c", "D103", "--with-dependents", "--edit"))
    assert "D101" not in said
    assert "D102" not in said

    result = repo.revert("--with-dependents", "--json").json

    assert [each["original"]["revision"] for each in result["changes"]] == ["D104", "D103", "D100"]
    assert (repo.read("moved.c"), repo.read("b.c")) == (
        "top\n" + numbered(l25="far"),
        numbered(l1="b"),
    )
    repo.push()
    listed = repo.run("revisions", "--json", "--local", "--state", "reverted").json["revisions"]
    assert [each["revision"] for each in listed] == ["D100", "D103", "D104"]


def test_every_way_of_standing_on_a_change(repo):
    def landed(number, more):
        return f"Change (#{number})\n\n{more}\n", {f"{number}.c": "x\n"}

    def by_ghstack(number, more=""):
        return landed(
            number, f"ghstack-source-id: {number:040}\nPull-Request: {URL}/pull/{number}{more}"
        )

    repo.land(("Start\n", {"a": "a\n"}), by_ghstack(100), by_ghstack(101), gap=1)
    repo.land(
        by_ghstack(102),
        landed(103, "Stacktool-Landed: v1 by=bob head=1 below=100"),
        landed(104, "ghstack dependencies: #99, #103"),
        landed(105, f"Depends on {URL}/pull/104\n\nDifferential Revision: D105"),
        landed(106, "Summary: Depends on D7, D105"),
        landed(107, "Like #100.\n\nDepends on #1000\n\n> Depends on #100"),
        landed(108, "Depends on https://github.invalid/acme/models/pull/100"),
        landed(109, "Depends on #100"),
        ("Revert #109\n", {"109.c": None}),
    )

    alone = repo.revert("--json", "--dry-run", target="100")
    assert [each["pr"] for each in alone.json["dependents"]] == [101, 103, 104, 105, 106]
    assert (len(alone.changes), "leaves in place 5 later changes" in alone.err) == (1, True)

    repo.revert("--with-dependents", target="100")
    assert repo.git("ls-files").split() == ["102.c", "107.c", "108.c", "a"]


def test_dependents_go_all_or_nothing(repo):
    repo.land(
        ("Start\n", {"a.c": numbered(), "b.c": "old\n"}), change(100, {"a.c": numbered(l5="A")})
    )
    repo.land(change(101, {"b.c": "new\n"}, more="Depends on D100\n"))
    repo.write("b.c", "mine\n")
    repo.git("commit", "--all", "-m", "Not landed")

    said = repo.refused("--with-dependents", "--here", expect=4)

    assert "Reverting D101" in said
    assert '"Not landed" changes b.c' in said


@pytest.mark.long
def test_a_conflict_is_settled_by_hand(repo):
    repo.land(("Start\n", {"a.c": numbered(), "b.c": "old\n", "notes": "1\n", "call.c": "1\n"}))
    repo.land(change(100, {"a.c": numbered(l5="A"), "b.c": "new\n"}))
    repo.land(change(101, {"a.c": numbered(l5="A", l6="B")}))
    repo.write("notes", "mine\n")
    status = repo.git("status", "--short")

    repo.revert("--edit", expect=4)
    assert "<<<<<<< today\nA\nB\n=======\n" in repo.read("a.c")
    assert "--continue" in repo.refused()
    repo.run("revert", "--abort")
    assert (repo.git("status", "--short"), repo.read("notes")) == (status, "mine\n")

    assert "revert --continue" in repo.revert("--edit", expect=4).err
    assert "still conflict markers in a.c" in repo.run("revert", "--continue", expect=4).err
    repo.write("a.c", numbered(l6="B"))
    repo.write("call.c", "2\n")
    repo.run("revert", "--continue")

    assert (repo.changed(), repo.git("status", "--short")) == (["a.c", "b.c", "call.c"], status)
    assert repo.message().startswith('Revert "Change" (#100)')
    repo.push()
    assert repo.show()["state"] == "reverted"
    repo.run("revert", "--continue", expect=2)


def test_an_edit_that_keeps_some_of_the_change_makes_the_revert_partial(repo):
    repo.land(("Start\n", {"a.c": numbered()}), change(100, {"a.c": numbered(l5="A", l6="B")}))
    assert repo.revert("--edit", "--json").column("action") == ["editing"]
    repo.write("a.c", numbered(l5="A", l6="B"))
    assert "leave nothing" in repo.run("revert", "--continue", expect=3).err

    repo.write("a.c", numbered(l6="B"))
    assert "+int v5 = 5;" in repo.run("revert", "--continue", "--dry-run").out
    repo.run("revert", "--continue")

    assert repo.message().startswith("Partial revert D100: Change")
    assert "This reverts commit" not in repo.message()
    repo.push()
    assert repo.show()["state"] == "partly-reverted"


@pytest.mark.long
def test_a_conflict_without_markers_is_not_taken_as_settled(repo):
    repo.land(("Start\n", {"a.c": "1\n"}), change(100, {"a.c": "2\n", "new.c": "x\n"}))
    repo.land(("Retune\n", {"new.c": "y\n"}))
    repo.revert("--path", "new.c", "--edit", expect=4)
    assert "leave nothing" in repo.run("revert", "--continue", expect=3).err
    repo.run("revert", "--abort")

    assert "no markers in new.c" in repo.revert("--edit", expect=4).err
    (made,) = repo.run("revert", "--continue", "--json").changes

    repo.push()
    assert (made["partial"], repo.show()["state"]) == (True, "partly-reverted")
