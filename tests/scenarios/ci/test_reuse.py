"""A reused result equals a fresh run, whatever happens to the tree in between."""

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.support.ci import ci, set_lanes

# Each lane hands back a checksum of the names, modes and bytes that it finds in its checkout.
READ = """(find {} ! -type d ! -name '*.md' 2>/dev/null || true) | sort |
while read -r file; do
  echo "$file $(readlink "$file")"; [ -x "$file" ] && echo x; [ -L "$file" ] || cat "$file"
done"""
LANES = f"""
[ci.lanes.build]
paths = ["**"]
inputs = ["common/**", "!*.md"]
run = '''echo "sum=$({READ.format("common")} | cksum)" > $STACKTOOL_OUTPUT'''

[ci.lanes.cuda]
paths = ["**"]
inputs = ["cuda/**", "!*.md"]
needs = ["build"]
run = '''own=$({READ.format("cuda")} | cksum)
echo "sum=$STACKTOOL_NEEDS_BUILD_SUM $own" > $STACKTOOL_OUTPUT'''
"""
PATHS = st.sampled_from(
    ["cuda/a", "cuda/sub/a", "cuda/a b", "cuda/a.md", "common/a", "common/b", "docs/a"]
)
EDITS = st.tuples(
    st.sampled_from(["write", "write", "delete", "chmod", "link", "move", "crlf"]),
    PATHS,
    PATHS,
    st.sampled_from(["1\n", "2\n", ""]),
)


def edit(root, verb, name, other, content):
    path, target = root / name, root / other
    for each in (path, target):
        each.parent.mkdir(parents=True, exist_ok=True)
    if verb == "chmod" and path.is_file():
        path.chmod(path.stat().st_mode ^ 0o111)
    elif verb == "move" and path.is_file():
        path.rename(target)
    elif verb == "crlf":
        (root / ".gitattributes").write_text("cuda/** eol=crlf\n" * bool(content))
    else:
        path.unlink(missing_ok=True)
        if verb == "link":
            path.symlink_to(f"nowhere{len(content)}")
        elif verb != "delete":
            path.write_text(content)


def test_a_reused_result_equals_a_fresh_run(alice, pytestconfig):
    """The results of all examples pile up on GitHub, so each can be offered any earlier one."""
    set_lanes(alice, LANES, files={"cuda/a": "1\n", "common/a": "1\n"})
    seen = []

    @settings(
        max_examples=25 if pytestconfig.getoption("--every-fault") else 1,
        phases=[Phase.explicit, Phase.generate],
    )
    @given(st.lists(EDITS, min_size=2, max_size=3))
    @example(
        [
            ("write", "docs/a", "docs/a", "2\n"),
            ("write", "common/a", "common/a", "2\n"),
            ("chmod", "cuda/a", "cuda/a", ""),
            ("crlf", "cuda/a", "cuda/a", "1\n"),
            ("write", "cuda/a.md", "cuda/a.md", "2\n"),
        ]
    )
    def check(edits):
        alice.git("reset", "--hard", "origin/main")
        for number, change in enumerate(edits):
            edit(alice.path, *change)
            alice.write({"docs/number": f"{len(seen)} {number}"})
            alice.git("add", "--all")
            alice.git("commit", "--message", "Edit")

        stored = ci(alice, "run", "--report")["lanes"]

        for commit in {row["commit"] for row in stored if row["state"] == "reused"}:
            alice.git("switch", "--detach", "--force", commit)
            fresh = ci(alice, "run", "--local")["lanes"]
            assert [r["outputs"] for r in stored if r["commit"] == commit] == [
                r["outputs"] for r in fresh
            ]
        seen.extend(row["state"] for row in stored)

    check()
    assert set(seen) == {"passed", "reused"}
