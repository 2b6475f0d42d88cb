"""Reverting on one platform only. Real tools resolve the guards."""

import shlex
from types import SimpleNamespace

import pytest

from tests.support.guards import filled_lines, preprocess, render, run_python
from tests.support.reverts import (  # noqa: F401
    KERNEL,
    NEW_KERNEL,
    OLD_KERNEL,
    change,
    kernels_fixture,
    numbered,
    repo_fixture,
)

MENTION = {"config.h": "#ifdef USE_ROCM\n#endif\n#ifdef LIBTPU_ON_GCE\n#endif\n"}


def test_a_fix_stays_on_amd_and_is_reverted_on_nvidia_110_commits_later(kernels):
    header = "// Backward pass.\n"
    kernels.land(*(change(200 + n, {f"other/{n % 7}.cc": f"{n}\n"}) for n in range(109)))
    guardless = kernels.land(change(400, {KERNEL: header + NEW_KERNEL}))

    said = kernels.revert("--path", "*.cu", "--keep-on", "rocm", "-c", "nosignal").out

    assert f"{KERNEL}: jinja guard on `is_rocm`" in said
    assert kernels.git("show", "--numstat", "--format=") == f"8\t0\t{KERNEL}"
    guarded = kernels.read(KERNEL)
    assert guarded.endswith(
        "  {%- if is_rocm %}\n  store_rounded(grad, sum);\n"
        "  {%- else %}\n  store(grad, sum);\n  {%- endif %}\n}\n"
    )
    for is_rocm, source in ((True, NEW_KERNEL), (False, OLD_KERNEL)):
        wanted = render(header + source, is_rocm=is_rocm)
        assert filled_lines(render(guarded, is_rocm=is_rocm)) == filled_lines(wanted)
    assert "already reverted" in kernels.revert("--path", "*.cu", "--keep-on", "rocm").err
    kernels.push()
    assert kernels.show()["state"] == "partly-reverted"

    kernels.run("reland", "D100")
    kernels.push()
    assert (kernels.tree(), kernels.show()["state"]) == (kernels.tree(guardless), "relanded")


def test_each_file_gets_its_own_syntax(repo):
    script = "import torch\n\ntiles = max(\n    1,\n    {},\n)\n"
    repo.land(("Start\n", {"k.cu": "a();\r\nb();\r\n", "k.py": script.format(16), **MENTION}))
    repo.land(change(100, {"k.cu": "a();\r\nsync();\r\nb();\r\n", "k.py": script.format(32)}))
    repo.land(("Detect\n", {"env.py": "on_nvidia = torch.version.cuda\n"}))

    (made,) = repo.revert("--only-on", "cuda", "--json").changes

    assert [(g["syntax"], g["widened"]) for g in made["guards"]] == [
        ("cpp", False),
        ("python", True),
    ]
    source = repo.read("k.cu")
    assert source.count("\n") == source.count("\r\n")
    assert "sync" in preprocess(source, ["USE_ROCM"])
    assert "sync" not in preprocess(source)
    body = repo.read("k.py").removeprefix("import torch\n")
    for cuda, tiles in (("12.4", 16), (None, 32)):
        torch = SimpleNamespace(version=SimpleNamespace(cuda=cuda))
        assert run_python(body, torch=torch)["tiles"] == tiles


def test_what_cannot_be_guarded_is_named_with_the_flags_that_would_do(repo):
    repo.land(
        ("Start\n", {"k.c": numbered(), "README.md": "old\n", "docs/README.md": "a\n", **MENTION})
    )
    files = {"k.c": ("100755", numbered(l5="int x;")), "README.md": "new\n", "t [1].c": "t();\n"}
    repo.land(("Script\n", {"k.py": "n = 1\n"}), change(100, files | {"k.py": "n = 2\n"}))

    said = repo.refused("--keep-on", "rocm")

    for hunk in ("README.md:1", "k.c:2", "k.py:1", "t [1].c:1"):
        assert f"Hunk {hunk} cannot be guarded" in said
    repo.revert("--keep-on", "rocm", *shlex.split(said.split("`")[-2]))
    assert repo.changed() == ["k.c"]


@pytest.mark.long
def test_a_condition_that_would_be_silently_wrong_is_refused(repo):
    repo.land(
        (
            "Start\n",
            {"k.c": numbered(), "k.py": "n = 1\n", "k.in": "a\n", "t.py": "torch.version.hip\n"},
        )
    )
    repo.land(change(100, {"k.c": numbered(l5="int x;"), "k.py": "n = 2\n", "k.in": "b\n"}))

    said = repo.refused("--keep-on", "rocm", "--path", "k.c")
    assert "does not mention USE_ROCM" in said
    assert "--condition" in said
    assert "--condition" in repo.refused("--keep-on", "rocm", "--path", "k.py")
    assert "no platform xpu" in repo.refused("--keep-on", "xpu", expect=2)
    both = ["--keep-on", "rocm", "--condition", "AMD", "--exclude", "k.in"]
    assert "cannot serve both" in repo.refused(*both, expect=2)

    repo.revert("--only-on", "xpu", "--path", "k.c", "--condition", "defined(XPU)")
    assert "#if defined(XPU)\nint v5 = 5;\n#else\nint x;\n#endif\n" in repo.read("k.c")

    settings = '[revert]\ntrim_blocks = true\n[platforms.mtia]\njinja = "is_mtia"\n'
    repo.land(("Settings\n", {".stacktool.toml": settings, "gen.py": "is_mtia = True\n"}))
    repo.revert("--keep-on", "mtia", "--path", "k.in", "--guard", "jinja")
    assert repo.read("k.in") == "{% if is_mtia %}\nb\n{% else %}\na\n{% endif %}\n"


@pytest.mark.long
def test_later_reverts_see_through_earlier_guards(repo):
    old, new = numbered(), numbered(l5="int x;", l15="int y;", l25="int z;")
    start = repo.land(("Start\n", {"k.c": old, **MENTION}))
    repo.land(change(100, {"k.c": new}))

    def kept_on(*defines):
        source = preprocess(repo.read("k.c"), defines, with_system_cpp=False)
        return "".join(name for name in "xyz" if f"int {name};" in source)

    repo.revert("--keep-on", "rocm", "--hunk", "k.c:1-2")
    repo.revert("--only-on", "tpu", "--hunk", "k.c:2,3", "--here")
    assert (kept_on("USE_ROCM"), kept_on(), kept_on("USE_ROCM", "LIBTPU_ON_GCE")) == (
        "xyz",
        "z",
        "x",
    )

    repo.revert("--hunk", "k.c:2", "--here")
    assert (kept_on("USE_ROCM"), kept_on(), repo.read("k.c").count("#if")) == ("xz", "z", 2)

    repo.revert("--here")
    repo.push()
    assert (repo.tree(), repo.show()["state"]) == (repo.tree(start), "reverted")
    repo.run("reland", "D100")
    assert repo.read("k.c") == new


def test_a_hunk_that_no_platform_keeps_loses_its_guard(repo):
    start = repo.land(("Start\n", {"k.c": numbered(), **MENTION}))
    repo.land(change(100, {"k.c": numbered(l5="int x;", l15="int y;")}))
    repo.revert("--keep-on", "rocm")

    repo.revert("--only-on", "rocm", "--hunk", "k.c:1", "--here")
    assert (repo.read("k.c").count("#if"), "int x;" in repo.read("k.c")) == (1, False)

    repo.revert("--only-on", "rocm", "--here")
    repo.push()
    assert (repo.tree(), repo.show()["state"]) == (repo.tree(start), "reverted")


def test_guards_written_by_hand_go_with_the_rest(repo):
    guarded = numbered(l5="#if AMD\nint x;\n#else\nint v5 = 5;\n#endif")
    repo.land(("Start\n", {"k.c": numbered()}), change(100, {"k.c": numbered(l5="int x;")}))
    repo.land(("Partial revert D100\n", {"k.c": guarded}))

    repo.revert()

    repo.push()
    assert (repo.read("k.c"), repo.show()["state"]) == (numbered(), "reverted")


def test_a_named_syntax_does_not_go_into_another_language(repo):
    before = {"k.c": "int a;\n", "k.py": "n = 1\n", "README.md": "old\n"}
    repo.land(("Start\n", before | MENTION), change(100, {p: t * 2 for p, t in before.items()}))

    said = repo.refused("--keep-on", "rocm", "--guard", "cpp")

    assert "README.md:1 and k.py:1 cannot be guarded: such a file has no cpp syntax" in said


def test_a_hunk_beside_a_conflict_still_gets_its_guard(repo):
    repo.land(("Start\n", {"k.c": numbered(), **MENTION}))
    repo.land(change(100, {"k.c": numbered(l5="a();", l15="b();")}))
    repo.land(("Retune\n", {"k.c": numbered(l5="c();", l15="b();")}))

    said = repo.revert("--keep-on", "rocm", "--edit", expect=4).err

    assert "has no guard" in said and "<<<<<<< today\nc();\n" in repo.read("k.c")
    assert "#if defined(USE_ROCM)\nb();\n#else\nint v15 = 15;\n#endif\n" in repo.read("k.c")
