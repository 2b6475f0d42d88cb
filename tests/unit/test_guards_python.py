import pytest

from stacktool.revert.guards import (
    ConditionError,
    Guard,
    Region,
    Syntax,
    UnguardableError,
    apply_guard,
)
from tests.support.guards import run_python

ROCM = Guard(Syntax.PYTHON, "__name__ == 'rocm'", keeps_change=True)
TORCH = Guard(Syntax.PYTHON, "torch.version.hip is not None", keeps_change=True)


def guard(today, reverted, condition=ROCM):
    return apply_guard(today.encode(), reverted.encode(), condition)


def guard_form(form, condition=ROCM):
    return guard(form.replace("@@", "new"), form.replace("@@", "old"), condition)


@pytest.mark.parametrize("step", ["    ", "  ", "\t"])
def test_sides_are_indented_by_the_files_own_step_but_strings_are_not(step):
    form = 'def f():\n>x = [\n>>f"""@@\n  {1}\n""",\n>]\n>return x\n'.replace(">", step)

    text = guard_form(form).content.decode()

    side = '>>x = [\n>>>f"""@@\n  {1}\n""",\n>>]\n'
    new, old = side.replace("@@", "new"), side.replace("@@", "old")
    assert text == f"def f():\n>if __name__ == 'rocm':\n{new}>else:\n{old}>return x\n".replace(
        ">", step
    )
    assert run_python(text, __name__="rocm")["f"]() == ["new\n  1\n"]
    assert run_python(text, __name__="cuda")["f"]() == ["old\n  1\n"]


@pytest.mark.parametrize(
    "unit",
    [
        "@a.@@\ndef f():\n    pass\n",
        "@a\n@b\nclass @@:\n    pass\n",
        "if a:\n    b\nelif @@:\n    c\nelse:\n    d\n",
        "if a: b\nelse: @@\n",
        "try:\n    a\nexcept @@:\n    b\nfinally:\n    c\n",
        "match a:\n    case 1: b\n    case 2: @@\n",
        "a = 1; b = (\n    @@)\n",
        "a = \\\n    @@\n",
        "def f():\n    '@@'\n    return 1\n",
        "def f():\n    a = 1\n    global @@\n",
        "def f():\n    print(new)\n    import @@\n",
        "def f():\n    @@ = 1\n    return lambda: old\n",
    ],
)
def test_a_hunk_is_widened_to_whole_statements(unit):
    guarded = guard_form(f"before\n{unit}after\n")

    assert guarded.regions == (Region(2, 1 + unit.count("\n"), widened=True),)


@pytest.mark.parametrize(
    "form",
    [
        "match a:\n    case 1:\n        @@\n",
        "def f():\n    'doc'\n    @@ = 1\n",
        "def f():\n    global a\n    a = @@\n",
        "'doc'\nfrom __future__ import annotations\nimport @@\n",
        "if a: b\nmatch = 1\ncase = @@\n",
    ],
)
def test_a_whole_statement_stays_tight(form):
    assert guard_form(form).regions == (Region(3, 3, widened=False),)


def test_a_yield_on_one_side_does_not_make_a_generator_of_the_other():
    text = guard("def f():\n    yield 1\n    return 2\n", "def f():\n    return 2\n").content

    assert list(run_python(text, __name__="rocm")["f"]()) == [1]
    assert run_python(text, __name__="cuda")["f"]() == 2


def test_a_statement_that_only_moved_into_a_block_takes_the_block_along():
    text = guard("x = 0\nif x:\n    x = 1\n    x = 2\n", "x = 0\nif x:\n    x = 1\nx = 2\n").content

    assert run_python(text, __name__="rocm")["x"] == 0
    assert run_python(text, __name__="cuda")["x"] == 2


def test_comments_alone_get_no_guard():
    guarded = guard_form("# @@\n'doc'\n")

    assert (guarded.content, guarded.regions) == (b"# new\n'doc'\n", ())


def test_the_shebang_and_the_coding_line_stay_on_top():
    header = b"#!/bin/python\r\n# coding: latin-1\r\n"

    guarded = apply_guard(header + b"x = '\xe9'", b"x = 'e'", ROCM).content

    assert guarded.startswith(header + b"if ")
    assert guarded.endswith(b"else:\r\n    x = 'e'")
    assert run_python(guarded, __name__="rocm")["x"] == "é"


def test_the_files_own_warnings_are_not_shown(recwarn):
    assert guard_form("x = '\\d' is @@\n").regions
    assert not recwarn


@pytest.mark.parametrize(
    ("form", "line", "reason"),
    [
        ("'''a\n@@\n'''\n", 2, "docstring"),
        ("from __future__ import annotations; @@\n", 1, "__future__"),
        ("a\n@@\nlater syntax!\n", 2, "cannot parse line 3.*newer Python"),
    ],
)
def test_a_refusal_names_the_hunk(form, line, reason):
    with pytest.raises(UnguardableError, match=reason) as refusal:
        guard_form(form)

    assert refusal.value.line == line


@pytest.mark.parametrize(
    "form",
    [
        "import torch.nn\n@@\n",
        "def f():\n    @@\nimport torch\n",
        "def f(torch):\n    def g():\n        @@\n    return g\n",
        "try:\n    import torch\nexcept ImportError:\n    raise SystemExit\nclass A:\n    @@\n",
        "if a:\n    import torch\n    @@\n",
    ],
)
def test_a_name_that_is_bound_at_the_guard_is_accepted(form):
    assert b"if torch.version.hip is not None:" in guard_form(form, TORCH).content


@pytest.mark.parametrize(
    "form",
    [
        "@@\n",
        "@@\nimport torch\n",
        "from torch import nn\n@@\n",
        "import torch, @@\n",
        "import torch\ndel torch\n@@\n",
        "if TYPE_CHECKING:\n    import torch\ndef f():\n    @@\n",
        "try:\n    import torch\nexcept ImportError:\n    pass\n@@\n",
        "import torch\ndef f():\n    @@\n    import torch\n",
        "class A:\n    import torch\n    def f():\n        @@\n",
        "class A:\n    @@\nimport torch\n",
    ],
)
def test_a_name_that_may_be_unbound_at_the_guard_is_an_error(form):
    with pytest.raises(ConditionError, match="`torch` may be unbound at line"):
        guard_form(form, TORCH)
