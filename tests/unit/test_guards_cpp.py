import pytest

from stacktool.revert.guards import Guard, Region, Syntax, UnguardableError, apply_guard
from tests.support.guards import preprocess


def guard(today, reverted, keeps_change=True):
    rocm = Guard(Syntax.CPP, "defined(USE_ROCM)", keeps_change)
    return apply_guard(today.encode(), reverted.encode(), rocm)


def test_the_platform_comes_first_and_directives_start_in_column_0():
    guarded = guard("{\n  new;\n}\n", "{\n  old;\n}\n", keeps_change=False)
    text = guarded.content.decode()

    assert text == "{\n#if defined(USE_ROCM)\n  old;\n#else\n  new;\n#endif\n}\n"
    assert preprocess(text, ["USE_ROCM"]) == "{\nold;\n}\n"
    assert preprocess(text) == "{\nnew;\n}\n"


@pytest.mark.parametrize(
    "unit",
    [
        "#if A\nx;\n#elif @\ny;\n#else\nz;\n#endif\n",
        "#define M a \\\n  @ \\\n  c\n",
        "/* a\n @\n */\n",
        's = "a\\\n@";\n',
        "CALL(a, {\n  @;\n});\n",
        "CALL\n(@, b);\n",
        "x = a +\n  @\n  - c;\n",
    ],
)
def test_a_hunk_is_widened_to_all_that_it_cuts_through(unit):
    form = f"#define CALL(x, y) x y\nbefore;\n{unit}M;\n"
    today, reverted = form.replace("@", "new"), form.replace("@", "old")

    guarded = guard(today, reverted)

    assert guarded.regions == (Region(3, 2 + unit.count("\n"), widened=True),)
    assert preprocess(guarded.content.decode(), ["USE_ROCM"]) == preprocess(today)
    assert preprocess(guarded.content.decode()) == preprocess(reverted)


@pytest.mark.parametrize(
    "unit",
    [
        's = R"x(\n#if )" /*\n@\n)x";\n',
        "// a \\\n@\n",
        "#ifdef A\nf(a,\n#else\nf(b,\n#endif\n  @);\n",
    ],
)
def test_widening_knows_what_pcpp_or_a_pedantic_cpp_cannot_read(unit):
    form = f"a;\n{unit}b;\n"

    guarded = guard(form.replace("@", "new"), form.replace("@", "old"))

    assert guarded.regions == (Region(2, 1 + unit.count("\n"), widened=True),)


@pytest.mark.parametrize(
    "form",
    [
        "#if A\n@;\n#else\nb;\n#endif\n",
        "int rows[] = {\n@,\n  2,\n};\n",
        "n = 1'000; c = '\"'; s = \"/* (\";\n@;\nb = ')'; // */\n",
        "#error don't /*\n@;\n/* */\n",
        "#include <a/*>\n@;\n/* */\n",
        "if (a)\n  @;\nelse\n  b;\n",
    ],
)
def test_a_hunk_that_cuts_through_nothing_stays_tight(form):
    guarded = guard(form.replace("@", "new"), form.replace("@", "old"))

    assert guarded.regions == (Region(2, 2, widened=False),)


def test_widening_takes_in_a_neighbouring_hunk():
    guarded = guard("#if A\na;\n#endif\nb;\nc;\n", "a;\nb;\nd;\n")

    assert guarded.regions == (Region(1, 3, widened=True), Region(5, 5, widened=False))


@pytest.mark.parametrize("form", ["/*\n * @\n */\nvoid @();\n", "#if A\n@;\n#endif\n"])
def test_an_added_block_that_begins_like_its_neighbour_is_guarded_alone(form):
    added, neighbour = form.replace("@", "f"), form.replace("@", "g")

    guarded = guard(added + neighbour, neighbour)

    assert guarded.content.decode() == f"#if defined(USE_ROCM)\n{added}#endif\n{neighbour}"
    assert not guarded.regions[0].widened


@pytest.mark.parametrize(
    ("reverted", "reason"),
    [
        ("a;\n#if A\n", "once reverted, the `if` on line 2 is never closed"),
        ("a;\n#endif\n", "belongs to no `if`"),
        ("a;\n#if A\n#else\n#else\n#endif\n", "follows an `else`"),
        ("a;\n/* b\n", "ends inside a comment"),
        ("a;\n#define B \\", "a continued line"),
    ],
)
def test_a_refusal_names_the_hunk(reverted, reason):
    with pytest.raises(UnguardableError, match=reason) as refusal:
        guard("a;\nb;\n", reverted)

    assert refusal.value.line == 2
