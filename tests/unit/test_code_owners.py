"""CODEOWNERS, as GitHub documents it."""

import pytest

from stacktool.model.pulls.code_owners import CodeOwners


@pytest.mark.parametrize(
    ("pattern", "owned", "unowned"),
    [
        ("*", ["a", "a/b/c"], []),
        ("*.cu", ["a.cu", "x/y/a.cu"], ["a.CU", "a.cuh"]),
        ("/build/logs/", ["build/logs/a", "build/logs/a/b"], ["x/build/logs/a", "build/logs"]),
        ("docs/*", ["docs/a.md"], ["docs/a/b.md", "x/docs/a.md"]),
        ("apps/", ["apps/a", "x/apps/a/b"], ["apps", "myapps/a"]),
        ("**/logs", ["logs", "a/b/logs/c"], ["a/logs2"]),
        ("a/**/z", ["a/z", "a/b/c/z/d"], ["b/a/z"]),
        ("kernels/**", ["kernels/a", "kernels/a/b"], ["kernels"]),
        (r"my\ file?", ["x/my file1"], ["my file"]),
        (r"\[id\].ts", ["[id].ts"], ["i.ts"]),
        ("[ab].c", [], ["a.c", "[ab].c"]),
        ("!a.c", [], ["a.c", "b.c", "!a.c"]),
    ],
)
def test_patterns(pattern, owned, unowned):
    owners = CodeOwners(f"{pattern} @bob")

    assert [path for path in owned + unowned if owners.of(path) == ("bob",)] == owned


def test_the_last_readable_line_wins_and_one_without_owners_clears():
    owners = CodeOwners(
        "* @all\r\n# *.c @no\r\n*.c @a @acme/gpu x@y.z # why\r\n/free/\r\n*.c oops\r\n"
    )

    assert owners.of("x.h") == ("all",)
    assert owners.of("x.c") == ("a", "acme/gpu", "x@y.z")
    assert owners.of("free/x.c") == ()


def test_many_wildcards_do_not_make_matching_explode():
    owners = CodeOwners("**/a/" * 40 + "*a" * 40 + "b @bob")

    assert owners.of("a/" * 100 + "a" * 200) == ()
