"""What holds for every guard syntax: detection, conditions, bytes, removal and speed."""

import random

import pytest

from stacktool.revert.guards import (
    ConditionError,
    Guard,
    Region,
    Syntax,
    UnguardableError,
    apply,
    apply_guard,
    condition_names,
    detect_syntax,
    line_diff,
    remove_guard,
)

CPP, JINJA, PYTHON = (Guard(syntax, "ON", keeps_change=True) for syntax in Syntax)


@pytest.mark.parametrize(
    ("path", "content", "syntax"),
    [
        ("k.cu", b"int a[1][2] = {{1, 2}};\nPair p{{x}};\n", "cpp"),
        ("k.cu", b'printf("{% if %d %}"); asm("mov.b64 {%0, %1}, %2;");\n', "cpp"),
        ("k.cc", b'// {% if x %}\nauto s = R"(\n{% if x %}\n)";\n', "cpp"),
        ("k.h", b"#define NAMED(x) {#x, x}\n", "cpp"),
        ("k.cu", b"int n = 1'000; {%- if weighted %}\nf();\n", "jinja"),
        ("k.cu", b"void split_{{ name }}_kernel();\n", "jinja"),
        ("k.cu", b"{# generated #}\nint x;\n", "jinja"),
        ("config.h.in", b"int x;\n", "cpp"),
        ("include/vector", b"#pragma once\n", "cpp"),
        ("a.py", b'T = """\n{% if x %}\n"""\nprint(f"{{x}}")  # {% endif %}\n', "python"),
        ("a.py", b"{% for op in ops %}\nimport x\n{% endfor %}\n", "jinja"),
        ("a.py", b"size = {{ size }}\n", "jinja"),
        ("bin/tool", b"#!/usr/bin/env python3\n", "python"),
        ("bin/tool", b"#!/bin/sh\n", None),
        ("meta.yaml", b'{% set name = "x" %}\n', "jinja"),
        ("ci.yml", b"run: ${{ matrix.os }}\n", None),
        ("a.js", b"const t = `\n{% if x %}\n`;\n", None),
        ("README.md", b"{% if x %}\n{% endif %}\n", None),
        ("README.md.j2", b"text\n", "jinja"),
        ("a.json", b"{}\n", None),
        ("a.c", b"\0", None),
    ],
)
def test_the_syntax_follows_the_content_and_then_the_name(path, content, syntax):
    assert detect_syntax(path, content) == syntax


@pytest.mark.parametrize(
    ("syntax", "condition", "names"),
    [
        ("cpp", "defined(A) && !defined B || A > 0x10UL", ["A", "B"]),
        ("cpp", "__has_include(<hip/hip.h>) and AT_LEAST(V, 6) ? true : 'c'", ["AT_LEAST", "V"]),
        ("jinja", "not is_rocm and gpu.kind|lower == 'a b'", ["is_rocm", "gpu", "kind"]),
        ("jinja", "x is defined and x.startswith('y') or none", ["x"]),
        ("python", "torch.version.hip is not None", ["torch"]),
        ("python", "any(d == 'hip' for d in DEVICES) or not True", ["DEVICES"]),
    ],
)
def test_a_condition_names_what_the_repository_must_mention(syntax, condition, names):
    assert condition_names(Syntax(syntax), condition) == names


@pytest.mark.parametrize("syntax", Syntax)
@pytest.mark.parametrize(
    "condition",
    [
        "",
        "a\nb",
        "(a",
        "a) or (b",
        "a b",
        "a = 1",
        "a, b",
        "a # b",
        "a \\",
        "a %}{% else",
        "a /* b",
    ],
)
def test_a_malformed_condition_is_an_error(syntax, condition):
    with pytest.raises(ConditionError):
        apply_guard(b"a\n", b"b\n", Guard(syntax, condition, keeps_change=True))


@pytest.mark.parametrize(
    ("syntax", "condition", "opening"),
    [
        ("cpp", "defined(A)", b"#if !defined(A)"),
        ("cpp", "defined(A) || defined(B)", b"#if !(defined(A) || defined(B))"),
        ("cpp", "A", b"#if !(A)"),
        ("jinja", "a", b"{%- if not a %}"),
        ("jinja", "a or b", b"{%- if not (a or b) %}"),
        ("python", "__debug__", b"if not __debug__:"),
        ("python", "1 if __debug__ else 0", b"if not (1 if __debug__ else 0):"),
    ],
)
def test_an_empty_platform_side_negates_the_condition(syntax, condition, opening):
    guarded = apply_guard(b"a\n", b"a\nb\n", Guard(Syntax(syntax), condition, keeps_change=True))

    assert guarded.content.splitlines()[1] == opening
    assert b"\nelse" not in guarded.content.replace(b"#", b"").replace(b"{%- ", b"")
    assert guarded.regions == (Region(2, 1, widened=False),)


@pytest.mark.parametrize(
    ("today", "reverted", "guarded"),
    [
        (b"a\r\nb\r\n", b"a\r\nc\r\n", b"a\r\n#if ON\r\nb\r\n#else\r\nc\r\n#endif\r\n"),
        (b"a\r\nb\nd\r\n", b"a\r\nc\r\nd\r\n", b"a\r\n#if ON\nb\n#else\nc\r\n#endif\nd\r\n"),
        (b"\xef\xbb\xbfb\n", b"\xef\xbb\xbfc\n", b"\xef\xbb\xbf#if ON\nb\n#else\nc\n#endif\n"),
        (b"a\nb", b"a\nc", b"a\n#if ON\nb\n#else\nc\n#endif"),
        (b"b\na", b"a", b"#if ON\nb\n#endif\na"),
        (b"//\xe9\x0c\x85\nb\n", b"//\xe9\x0c\x85\n", b"//\xe9\x0c\x85\n#if ON\nb\n#endif\n"),
        (b"a\n", b"a", b"a\n"),
        (b"", b"a\n", b"#if !(ON)\na\n#endif\n"),
    ],
)
def test_nothing_else_in_the_file_changes(today, reverted, guarded):
    assert apply_guard(today, reverted, CPP).content == guarded
    assert remove_guard(guarded, today, guarded, CPP) == today


def test_a_binary_file_is_refused():
    with pytest.raises(UnguardableError, match="binary"):
        apply_guard(b"a\0\n", b"b\0\n", CPP)


@pytest.mark.parametrize(
    ("guard", "form"),
    [
        (CPP, "/*\n{}\n*/\n"),
        (CPP, "#define A \\\n{}\n"),
        (CPP, "#if A\n#elif {}\n#endif\n"),
        (JINJA, "a {{{{ v -}}}}\n{}\n"),
        (JINJA, "{{% raw %}}\n{}\n{{% endraw %}}\n"),
        (JINJA, "#define A \\\n\n{}\n"),
        (Guard(Syntax.JINJA, "ON", True, trim_blocks=True), "{}\n{{{{- v }}}}\n"),
        (PYTHON, "def f(ON):\n    '{}'\n"),
        (PYTHON, "def f(ON):\n    print(new)\n    {} = 1\n"),
    ],
)
def test_the_proof_rejects_a_guard_that_was_not_widened(guard, form, monkeypatch):
    today, reverted = form.format("new").encode(), form.format("old").encode()
    assert apply_guard(b"ON = 1\n" + today, b"ON = 1\n" + reverted, guard).regions[0].widened
    monkeypatch.setattr(apply, "place_hunks", lambda hunks, versions: hunks)

    with pytest.raises(UnguardableError):
        apply_guard(today, reverted, guard)


OLDER = b"#if ON\nmine;\n#else\ntheirs;\n#endif\n"
BEFORE = OLDER + b"a;\nnew;\nb;\n"
GUARDED = OLDER + b"a;\n#if ON\nnew;\n#else\nold;\n#endif\nb;\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"new;\n", b"newer;\nmore;\n", b"a;\nnewer;\nmore;\nb;\n"),
        (b"new;\n", b"#if ON\nnew;\n#endif\n", b"a;\n#if ON\nnew;\n#endif\nb;\n"),
        (b"a;\n", b"a;\n#if ON\nc;\n#endif\n", b"a;\n#if ON\nc;\n#endif\nnew;\nb;\n"),
        (b"old;\n#endif", b"older;\n#endif", b"a;\nnew;\nb;\n"),
        (b"new;\n", b"new;\n#elif B\n", None),
        (b"a;\n#if ON", b"a;\n#if ON || B", None),
        (b"#if ON\nnew;\n#else\nold;\n#endif\n", b"", None),
        (b"#else\nold;\n", b"", None),
        (b"new;\n", b"#if ON\nnew;\n#else\nold;\n#endif\nnew;\n", None),
        (b"old;\n#endif\n", b"old;\n", None),
    ],
)
def test_removal_keeps_later_edits_and_other_guards_or_gives_up(old, new, expected):
    removed = remove_guard(GUARDED.replace(old, new), BEFORE, GUARDED, CPP)

    assert removed == (expected and OLDER + expected)


def test_removal_gives_up_between_two_guards_that_could_each_be_the_one():
    guarded = b"a;\n#if ON\nnew;\n#endif\nb;\n"
    later = b"a;\n#if ON\nx;\n#endif\n#if ON\ny;\n#endif\nb;\n"

    assert remove_guard(later, b"a;\nnew;\nb;\n", guarded, CPP) is None


def test_removal_dedents_python_but_not_its_strings():
    today = b'def f(ON):\n    a = """x\n        y"""\n    return a\n'
    guarded = apply_guard(today, b"def f(ON):\n    a = 1\n    return a\n", PYTHON).content
    later = guarded.replace(b"    else:", b"        a += 'z'\n    else:")

    removed = remove_guard(later, today, guarded, PYTHON)

    assert removed == today.replace(b"    return", b"    a += 'z'\n    return")


def test_removal_does_not_leave_a_python_block_empty():
    today = b"def f(ON):\n    a()\n"
    guarded = apply_guard(today, today + b"    b()\n", PYTHON).content

    assert remove_guard(guarded.replace(b"    a()\n", b""), today, guarded, PYTHON) is None


def test_a_large_file_of_repeated_lines_gets_a_tight_guard_for_each_edit():
    today = random.Random(0).choices([b"a;\n", b"b;\n", b"}\n"], k=20_000)
    reverted = [b"old;\n" if at % 100 == 50 else line for at, line in enumerate(today)]

    guarded = apply_guard(b"".join(today), b"".join(reverted), CPP)

    assert len(guarded.regions) == 200
    assert guarded.content.count(b"\n") == 20_000 + 200 * 4


def test_the_diff_takes_a_near_linear_number_of_comparisons(monkeypatch):
    class Line(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Line.comparisons += 1
            return str.__eq__(self, other)

    monkeypatch.setattr(line_diff, "_MOST_EDITS", 10)
    chance = random.Random(0)
    left, right = (chance.choices([Line(letter) for letter in "abc"], k=3000) for _ in range(2))

    pairs = line_diff.shared_lines(left, right)

    assert len(pairs) > 1500
    assert Line.comparisons < 20 * 3000
