"""Guards on generated files do what today's file does on one side, and the revert on the other."""

import random
from functools import partial
from itertools import pairwise

import pytest

from stacktool.model.reverts.extent import is_guard
from stacktool.revert.guards import Guard, Syntax, apply_guard, remove_guard
from stacktool.revert.guards.line_diff import shared_lines
from tests.support.guards import filled_lines, preprocess, render, run_python

# In a form, @ stands for a nested block, and ? for a digit.
CPP = [
    "a?;",
    "a?;",
    "",
    "}",
    "CALL(a?,\n     b?);",
    "x = a? +\n    b?;",
    "/* a?\n#endif\n b? */",
    "// a? \\\nb?;",
    's = "/* ( ?";',
    "#undef M\n#define M a? \\\n  b? \\\n  c\nM;",
    "#if A\n@\n#endif",
    "#if A > ?\n@\n#elif B\n@\n#else\n@\n#endif",
    "#ifdef B\n@\n#else\n@\n#endif",
    "#if A\nCALL(a?,\n#else\nCALL(b?,\n#endif\n  c?);",
    "void f?() {\n@\n}",
]
JINJA = [
    "a?",
    "  a?",
    "",
    "b? {{ v }}",
    "{{- v }}?",
    "  c? {{ v -}}",
    "{{ v +\n   ? }}",
    "{# a?\n{% endif %}\n b? #}",
    "{% raw %}\n{% if a? %}\nb?\n{% endraw %}",
    "{% set v = ? %}",
    "{%- set v = ? -%}",
    "{% set w %}\n@\n{% endset %}\n{{ w }}",
    "{% if v > ? %}\n@\n{% endif %}",
    "  {%- if v > ? %}\n@\n  {%- elif v %}\n@\n  {%- else %}\n@\n  {%- endif %}",
    "{% if v -%}\n@\n{% endif %}{% if v < ? %}\n@\n{%- endif %}",
    "{% for i in range(?) %}\n@\n{% else %}\n@\n{% endfor %}",
    "{% macro m() %}\n@\n{% endmacro %}\n{{ m() }}",
    "{% filter upper %}\n@\n{% endfilter %}",
]
PYTHON = [
    "log(?)",
    "log(v)",
    "v = ?",
    "v = ?; log(?)",
    "\nlog(?)",
    "# note ?\nlog(?)",
    "log([\n    ?,\n    ?,\n])",
    'log("""a?\n  b?\n\n""")',
    "log(? + \\\n    ?)",
    "if v > ?: log(?)",
    "if v > ?:\n    @",
    "if v > ?:\n    @\nelif v:\n    @\nelse:\n    @",
    "for i in range(?):\n    @\nelse:\n    @",
    "try:\n    @\nexcept NameError:\n    @\nfinally:\n    @",
    "match v:\n    case ?:\n        @\n    case _:\n        @",
    "@call\ndef f():\n    @",
    "@call\ndef f():\n    'doc ?'\n    @",
    "@call\ndef f():\n    global v\n    @",
    "@call\ndef f():\n    @\n    yield ?",
    "class K:\n    'doc ?'\n    @\nlog(K.__doc__)",
]


def block(forms, shape, edits, depth=0):
    """Lines that depend on `shape` alone, but for the changes that `edits` makes."""
    lines = []
    for _ in range(shape.randint(1, 3 if depth else 5)):
        seeds = [shape.random()]
        if edits and edits.random() < 0.15:
            seeds = edits.choice([[], [edits.random()], [edits.random(), *seeds]])
        for seed in seeds:
            lines += statement(forms, random.Random(seed), edits, depth)
    return lines or [forms[0].replace("?", "0")]


def statement(forms, shape, edits, depth):
    form = shape.choice([form for form in forms if depth < 2 or "@" not in form])
    for line in form.split("\n"):
        digit = shape.randrange(3) + bool(edits and edits.random() < 0.1)
        if line.strip() == "@":
            inner = block(forms, random.Random(shape.random()), edits, depth + 1)
            yield from (each and line[:-1] + each for each in inner)
        else:
            yield line.replace("?", str(digit))


def versions(forms, seed, is_valid):
    """Two like files. Besides whole statements, a few single lines go, move or come twice."""
    edits = random.Random(-seed - 1)
    pair = []
    for changes in None, edits:
        lines = block(forms, random.Random(seed), changes)
        for _ in range(edits.randrange(3)):
            edited = lines.copy()
            taken = edited.pop(edits.randrange(len(edited)))
            for _ in range(edits.randrange(3)):
                edited.insert(edits.randint(0, len(edited)), taken)
            if edited and is_valid("\n".join(edited) + "\n"):
                lines = edited
        pair.append("\n".join(lines) + "\n")
    return pair


def check(today, reverted, guard, behaviour):
    guarded = apply_guard(today.encode(), reverted.encode(), guard)
    text = guarded.content.decode()

    assert behaviour(text, guard.keeps_change) == behaviour(today, guard.keeps_change)
    assert behaviour(text, not guard.keeps_change) == behaviour(reverted, not guard.keeps_change)
    assert all(a.last < b.first for a, b in pairwise(guarded.regions))
    openings = [line.strip() for line in text.split("\n") if "ON" in line]
    assert len(openings) >= len(guarded.regions)
    assert all(map(is_guard, openings))
    later = b"first = 0\n"
    restored = remove_guard(later + guarded.content, today.encode(), guarded.content, guard)
    assert restored == later + today.encode()
    return text


def check_twice(forms, seed, guard, behaviour, is_valid):
    """The second guard goes on a file that has the first."""
    today, reverted = versions(forms, seed, is_valid)
    guarded = check(today, reverted, guard, behaviour)
    if seed % 3 == 0:
        check(guarded, guarded.replace("1", "2", 2), guard, behaviour)


def preprocessed(text, is_on):
    defines = {"A": 1, "CALL(x, y)": "x y", "ON": int(is_on)}
    return preprocess(text, defines, with_system_cpp=False).split()


def is_plain_c(text):
    """Single lines move only in files that have no directive, comment or call to break."""
    return not any(mark in text for mark in ("#", "/*", "*/", "CALL", "\\"))


def python_log(text, is_on):
    log = []

    def call(function):
        result = function()
        log.append((function.__doc__, result and list(result)))

    try:
        run_python(text, log=log.append, call=call, v=1, __name__="ON" if is_on else "off")
    except (NameError, TypeError) as error:
        log.append(type(error))
    return log


def compiles(text):
    try:
        python_log(text, True)
    except SyntaxError:
        return False
    # A module's docstring can have no guard.
    return not text.lstrip().startswith("'")


def rendered(text, is_on, trim_blocks=False):
    return filled_lines(render("{% set v = 1 %}\n" + text, trim_blocks=trim_blocks, ON=is_on))


def renders(text):
    try:
        rendered(text, True)
    except Exception:
        return False
    return True


def test_cpp_guards_preprocess_to_each_version():
    for seed in range(36):
        check_twice(CPP, seed, Guard(Syntax.CPP, "ON", seed % 2 == 0), preprocessed, is_plain_c)


@pytest.mark.parametrize("trim_blocks", [False, True])
def test_jinja_guards_render_as_each_version(trim_blocks):
    for seed in range(12):
        guard = Guard(Syntax.JINJA, "ON", seed % 2 == 0, trim_blocks)
        check_twice(JINJA, seed, guard, partial(rendered, trim_blocks=trim_blocks), renders)


def test_python_guards_run_as_each_version():
    for seed in range(36):
        guard = Guard(Syntax.PYTHON, "__name__ == 'ON'", seed % 2 == 0)
        check_twice(PYTHON, seed, guard, python_log, compiles)


def test_the_diff_shares_as_many_lines_as_can_be_shared():
    chance = random.Random(0)
    for _ in range(200):
        left, right = (chance.choices("abc", k=chance.randrange(12)) for _ in range(2))
        best = [0] * (len(right) + 1)
        for line in left:
            above = best.copy()
            for at, other in enumerate(right):
                best[at + 1] = above[at] + 1 if line == other else max(best[at], above[at + 1])

        pairs = shared_lines(left, right)

        assert len(pairs) == best[-1]
        assert all(left[x] == right[y] for x, y in pairs)
        assert all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(pairs))
