"""Jinja's own lexer and parser, set up as the project's are."""

from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import ConditionError, UnsoundError


@cache
def _environment(trim_blocks: bool) -> Environment:
    # Without lstrip_blocks every indented tag would add to the next line's indent, so a project
    # that trims is taken to strip as well.
    return Environment(
        trim_blocks=trim_blocks,
        lstrip_blocks=trim_blocks,
        keep_trailing_newline=True,
        extensions=[f"jinja2.ext.{name}" for name in ("debug", "do", "i18n", "loopcontrols")],
    )


def parse(source: Source, trim_blocks: bool) -> nodes.Template:
    try:
        return _environment(trim_blocks).parse("".join(source.lines))
    except TemplateSyntaxError as error:
        raise _unreadable(error) from error
    except RecursionError as error:
        raise UnsoundError("the template is nested too deeply for Jinja") from error


def lex(source: Source) -> Iterator[tuple[int, str, str]]:
    try:
        yield from _environment(False).lex("".join(source.lines))
    except TemplateSyntaxError as error:
        raise _unreadable(error) from error


def parse_condition(condition: str) -> nodes.Node:
    try:
        # One that parses both bare and in parentheses cannot break out of either.
        bare, enclosed = (
            _environment(False).parse(f"{{% if {text} %}}{{% endif %}}")
            for text in (condition, f"({condition})")
        )
    except (TemplateSyntaxError, RecursionError) as error:
        raise ConditionError("it is not a Jinja expression") from error
    test = next(bare.find_all(nodes.If)).test
    if bare != enclosed or isinstance(test, nodes.Tuple):
        raise ConditionError("it is not one Jinja expression")
    return test


def _unreadable(error: TemplateSyntaxError) -> UnsoundError:
    problem = (error.message or "").split(". ")[0].rstrip(".")
    return UnsoundError(f"Jinja cannot parse line {error.lineno} ({problem})")
