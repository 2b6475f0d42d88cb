"""`diff`: the change, interdiffs without the noise of a rebase, and what is not submitted."""

import pytest

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def changed_lines(patch):
    lines = patch.splitlines()
    return [line for line in lines if line[:1] in "+-" and line[:4] not in ("+++ ", "--- ", "")]


def edited(**replacements):
    text = LINES
    for name, new in replacements.items():
        text = text.replace(f"{name.replace('_', ' ')}\n", f"{new}\n")
    return {"kernel.c": text}


def test_an_interdiff_leaves_out_the_rebase_even_where_that_conflicted(alice, bob, github):
    bob.push_to_trunk("Kernel", edited())
    alice.rebase_on_trunk()
    alice.commit("A", edited(line_2="mine", line_10="also mine"))
    alice.submit()
    assert "not reviewed #1" in bob.run("diff", 1, "--since-review").err
    github.review(1, "REQUEST_CHANGES")

    bob.push_to_trunk("Elsewhere", edited(line_20="trunk"))
    alice.rebase_on_trunk()
    alice.submit()
    rebased = bob.run("diff", "#1", "--since-review")
    assert (rebased.out, "merely rebased between v1 and v2" in rebased.err) == ("", True)

    bob.push_to_trunk("Same line", edited(line_2="theirs", line_20="trunk", line_15="noise"))
    alice.git("pull", "--rebase", "--strategy-option=theirs", "origin", "main")
    theirs = {"line_20": "trunk", "line_15": "noise"}
    alice.amend(edited(line_2="mine", line_6="fix", line_10="also mine", **theirs))
    alice.submit()
    # A reply to a thread is filed as a review of the newest head, which Bob has not read.
    head = github.pull(1)["head"]["sha"]
    github.rest("POST", "pulls/1/comments", body="Hm", commit_id=head, path="kernel.c", line=2)

    since = bob.run("diff", 1, "--since-review")
    assert changed_lines(since.out) == ["-theirs", "+mine", "-line 6", "+fix"]
    assert "conflicts in kernel.c" in since.err
    [shown] = bob.run("diff", 1, "--from", "v2", "--to", 3, "--json").changes
    assert (shown["from"], shown["to"], shown["conflicts"]) == (2, 3, ["kernel.c"])
    assert changed_lines(bob.run("diff", 1, "--to", 1).out)[:2] == ["-line 2", "+mine"]
    assert "v1 to v3" in bob.refused("diff", 1, "--from", 9, expect=2)
    assert "Give one" in bob.refused("diff", 1, "--from", 1, "--since-review", expect=2)


@pytest.mark.long
def test_a_pipe_gets_a_patch_and_a_terminal_gets_a_harmless_page(alice, bob, terminal, tmp_path):
    files = {"é.txt": b"\x1b[2Jcaf\xe9\r\n\nend", "a.bin": b"\0\1", "big": "row\n" * 40_000}
    alice.commit("A \x1b]0;title\x07", files)
    alice.submit()
    for setting in ("diff.noprefix true", "color.ui always", "diff.external false"):
        bob.git("config", *setting.split())

    with bob.spawn("diff", "1") as process:
        bob.git("apply", "--index", stdin=process.stdout.buffer.read())
    assert bob.git("write-tree") == alice.head("HEAD^{tree}")
    with bob.spawn("diff", "1") as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)

    paged = tmp_path / "paged"
    bob.git("config", "core.pager", f"cat > {paged}; echo LESS=$LESS")
    assert "LESS=FRX" in terminal(bob, "diff", "1")[1]
    page = paged.read_text()
    assert "\x1b[32m+\\x1b[2Jcaf\\udce9\\r\x1b[0m" in page
    assert "\x1b]" not in page

    bob.env |= {"GIT_PAGER": "head -3", "NO_COLOR": "1"}
    code, screen = terminal(bob, "diff", "1")
    assert (code, "diff --git a/a.bin" in screen, "\x1b[1m" in screen) == (0, True, False)


@pytest.mark.long
def test_local_shows_only_what_is_not_submitted(alice, bob):
    alice.submitted_stack("A", "B")
    bob.push_to_trunk("Elsewhere")
    alice.rebase_on_trunk()
    assert alice.run("diff", "--local").out == ""
    assert changed_lines(alice.run("diff").out) == ["+b"]

    bob.check_out("gh/alice/2/head")
    bob.push_to_trunk("Suggestion", branch="gh/alice/2/head")
    alice.amend({"a.txt": "a\nmore\n"}, at="HEAD~")
    alice.stack("C")
    alice.write({"b.txt": "uncommitted\n"})

    local = alice.run("diff", "--local")
    assert changed_lines(local.out) == ["+more", "+c"]
    assert "stacktool pull" in local.err
    assert "Uncommitted work in b.txt" in local.err
    assert alice.run("diff", "--local", 1, "--json").column("files") == [["a.txt"]]
    assert "HEAD has no pull request" in alice.refused("diff", expect=2)
