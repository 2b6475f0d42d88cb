import pytest

from stacktool.revert.guards import Guard, Region, Syntax, UnguardableError, apply_guard
from tests.support.guards import filled_lines, render

KERNEL = """\
{%- for kind in ["dense", "split"] %}
void {{ kind }}_forward() {
    const auto weight = load(at);
    {%- if weighted %}
    sum += value * weight;
    {%- endif %}
}
{%- endfor %}
"""
FIXED = KERNEL.replace("load(at)", "at < end ? load(at) : 0").replace("* weight", "* clamp(weight)")


def guard(today, reverted, trim_blocks=False):
    return apply_guard(
        today.encode(), reverted.encode(), Guard(Syntax.JINJA, "is_rocm", True, trim_blocks)
    )


def guard_form(form, trim_blocks=False):
    return guard(form.replace("@", "new"), form.replace("@", "old"), trim_blocks)


def test_two_hunks_in_a_kernel_add_eight_lines_and_remove_none():
    text = guard(FIXED, KERNEL).content.decode()

    assert text.splitlines() == [
        '{%- for kind in ["dense", "split"] %}',
        "void {{ kind }}_forward() {",
        "    {%- if is_rocm %}",
        "    const auto weight = at < end ? load(at) : 0;",
        "    {%- else %}",
        "    const auto weight = load(at);",
        "    {%- endif %}",
        "    {%- if weighted %}",
        "    {%- if is_rocm %}",
        "    sum += value * clamp(weight);",
        "    {%- else %}",
        "    sum += value * weight;",
        "    {%- endif %}",
        "    {%- endif %}",
        "}",
        "{%- endfor %}",
    ]
    assert render(text, is_rocm=True, weighted=True) == render(FIXED, weighted=True)
    assert render(text, is_rocm=False, weighted=True) == render(KERNEL, weighted=True)


def test_with_trim_blocks_the_tags_have_no_minus():
    text = guard_form("a\n  @\nb\n", trim_blocks=True).content.decode()

    assert text == "a\n  {% if is_rocm %}\n  new\n  {% else %}\n  old\n  {% endif %}\nb\n"
    assert render(text, trim_blocks=True, is_rocm=False) == "a\n  old\nb\n"


@pytest.mark.parametrize(
    ("unit", "trim_blocks"),
    [
        ("{% if new %}\na\n{% elif @ %}\nb\n{% endif %}\n", False),
        ("{% for x in [] %}\na\n{% else %}@\nb\n{% endfor %}\n", False),
        ("{% set x | replace('a', new='@') %}\na\n{% endset %}{{ x }}\n", False),
        ("{% macro m(x='@') %}\n{{ x }}\n{% endmacro %}{{ m() }}\n", False),
        ("{{ [\n  '@',\n] }}\n", False),
        ("{#\n@\n#}\n", False),
        ("{% raw %}\n{% @ %}\n{% endraw %}\n", False),
        ("a{{ 1 -}}\n  @\n", False),
        ("@\n  {{- 1 }}\n", True),
        ("a\n  {{- '@' }}\n", True),
        ("a{% set x = 1 -%}\n  @\n", True),
    ],
)
def test_a_hunk_is_widened_to_all_that_it_cuts_through(unit, trim_blocks):
    form = f"before\n{unit}after\n"

    guarded = guard_form(form, trim_blocks)

    assert guarded.regions == (Region(2, 1 + unit.count("\n"), widened=True),)
    for is_rocm, word in (True, "new"), (False, "old"):
        ours = render(guarded.content.decode(), trim_blocks=trim_blocks, is_rocm=is_rocm)
        theirs = render(form.replace("@", word), trim_blocks=trim_blocks)
        assert filled_lines(ours) == filled_lines(theirs)


@pytest.mark.parametrize(
    "form",
    [
        "#define A \\\n  @ \\\n  b\n",
        "{% set x = 1 %}\n@\n",
        "{% extends 'base' %}{% block a %}\n@\n{% endblock %}\n",
        "{% do x.append(1) %}\n@\n",
        "{{ 1 // 0 }}{{ x.launch() }}\n@\n",
    ],
)
def test_a_hunk_that_cuts_through_nothing_stays_tight(form):
    assert guard_form(form).regions == (Region(2, 2, widened=False),)


def test_the_blank_line_that_ends_a_macro_is_still_rendered():
    text = guard_form("#define A \\\n\n@\n").content.decode()

    assert render(text, is_rocm=False) == "#define A \\\n\nold\n"


def test_a_guard_on_the_first_line_adds_only_a_blank_line():
    assert render(guard_form("@\nb\n").content.decode(), is_rocm=True) == "\nnew\nb\n"


@pytest.mark.parametrize(
    ("form", "line", "reason"),
    [
        ("{% extends 'a' %}\n{% block @ %}\n{% endblock %}\n", 2, "`block new` is defined"),
        ("a\n{% block b %}@\n{% endblock %}\n", 2, "`block b` is defined"),
        ("{% extends '@' %}\n", 1, "`extends`"),
        ("#!/bin/@\n", 1, "first line"),
        ("a\n@\n{% unknown %}\n", 2, "cannot parse line 3"),
        ("a\n@\n{# open\n", 2, "cannot parse line 3"),
    ],
)
def test_a_refusal_names_the_hunk(form, line, reason):
    with pytest.raises(UnguardableError, match=reason) as refusal:
        guard_form(form)

    assert refusal.value.line == line
