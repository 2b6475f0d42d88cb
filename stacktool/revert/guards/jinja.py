"""Guards for Jinja: `{%- if %}`, `{%- else %}` and `{%- endif %}`. Nothing is ever rendered."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby, pairwise

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.defaults import DEFAULT_NAMESPACE

from stacktool.revert.guards.dialect import (
    Conditional,
    Dialect,
    FileVersions,
    mismatch,
    outline_both,
)
from stacktool.revert.guards.hunk import GuardHunk, LineSpan
from stacktool.revert.guards.nesting import BlockTag, NestedVersions, Nesting, TagRole
from stacktool.revert.guards.source import Source, indent_of, without_ending
from stacktool.revert.guards.values import ConditionError, Guard, UnguardableError, UnsoundError

_BLOCKS = {"if", "for", "macro", "call", "filter", "block", "with", "autoescape", "set"}
_ROLES = {
    **dict.fromkeys(_BLOCKS, TagRole.OPENS),
    **dict.fromkeys(["elif", "else"], TagRole.DIVIDES),
    **{f"end{word}": TagRole.CLOSES for word in _BLOCKS},
}
LONE_TAG = re.compile(r"\s*\{%(?:(?!%\}).)*%\}\s*")


def outline(source: Source, trim_blocks: bool) -> Nesting:
    found = list(_tags(source))
    tag_ends = {span.end - 1 for span, _ in found}
    tags, unbroken = [], list(_significant_whitespace(source.lines, tag_ends, trim_blocks))
    if source.lines and source.lines[0].startswith(("#!", "<?xml")) and not trim_blocks:
        unbroken.append(LineSpan(-1, 1))  # A guard above it would render as a blank line.
    translation = 0
    for span, words in found:
        unbroken.append(span)
        word = words[0] if words else ""
        if word == "trans":
            translation = span.start
        elif word == "endtrans":
            unbroken.append(LineSpan(translation, span.end))
        elif word in _ROLES and not _is_assignment(words):
            tags.append(BlockTag(_ROLES[word], word, span))
    return Nesting(len(source.lines), tags, unbroken)


def _tags(source: Source) -> Iterator[tuple[LineSpan, list[str]]]:
    """Each statement with its words; each expression, comment and raw block without."""
    start, words = 0, list[str]()
    for number, kind, text in lex(source):
        if kind.endswith("_begin"):
            start, words = number - 1, []
        elif kind.endswith("_end"):
            span = LineSpan(start, number + text.rstrip().count("\n"))
            yield span, words if kind == "block_end" else []
        elif kind != "whitespace":
            words.append(text)


def _is_assignment(words: list[str]) -> bool:
    """Whether this is a one-line `set`, and not one that captures a block."""
    return words[0] == "set" and next((word for word in words if word in ("=", "|")), "") == "="


def _significant_whitespace(
    lines: Sequence[str], tag_ends: set[int], trim_blocks: bool
) -> Iterator[LineSpan]:
    """Boundaries at which a tag would join or part rendered lines, or change an indent."""
    filled = [at for at, line in enumerate(lines) if not line.isspace()]
    above, is_continued = -1, False
    for below in [*filled, len(lines)]:
        upper = without_ending(lines[above]) if above >= 0 else ""
        lower = lines[below] if below < len(lines) else ""
        if not LONE_TAG.fullmatch(upper):
            is_continued = upper.rstrip().endswith("\\")
        tag = upper if above in tag_ends else ""  # Plain text can end like one, as `${#}` does.
        for at in range(max(above + 1, 1), min(below + 1, len(lines))):
            before = upper[len(upper.rstrip()) :] + "\n" * min(at - above, 2)
            after = "\n" * (at < below) + lower[: len(lower) - len(lower.lstrip())]
            plain = _rendered(tag, before + after, lower, trim_blocks)
            if trim_blocks:
                tagged = _rendered(tag, before, "", True) + _rendered("", after, lower, True)
            else:
                tagged = _rendered("", "\n" + after, lower, False)
            if trim_blocks and not plain and below - above > 1:
                # Between two tags of ours, no neighbour can strip a blank line.
                tagged = "\n" + tagged
            # After a backslash even a blank line counts: it ends the macro.
            if tagged != plain and (
                is_continued or _break_and_indent(tagged) != _break_and_indent(plain)
            ):
                yield LineSpan(at - 1, at + 1)
        above = below


def _rendered(upper: str, space: str, lower: str, trim_blocks: bool) -> str:
    """What is left of the white space between two lines."""
    upper, lower = upper.rstrip(), lower.lstrip()
    if upper.endswith(("-%}", "-}}", "-#}")) or lower.startswith(("{%-", "{{-", "{#-")):
        return ""
    if trim_blocks and lower.startswith(("{%", "{#")) and lower[2:3] != "+":
        space = space[: space.rfind("\n") + 1]
    if trim_blocks and upper.endswith(("%}", "#}")) and upper[-3:-2] != "+":
        space = space.removeprefix("\n")
    return space


def _break_and_indent(space: str) -> tuple[str, ...]:
    """Whether it breaks the line, and the indent that follows."""
    return space.rpartition("\n")[1:]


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


class JinjaProof:
    """Resolves the guards in a template's syntax tree, and compares what would be rendered."""

    def __init__(
        self, guarded: nodes.Template, openings: Mapping[int, int], condition: nodes.Node
    ) -> None:
        self._tree = guarded
        self._condition = condition
        self._openings = {at + 1: line for at, line in openings.items()}
        self._line = min(openings.values(), default=1)  # of the guard last met

    def check_blocks(self) -> None:
        """Jinja collects blocks when it compiles, whatever `if` stands around them."""
        is_child = self._tree.find(nodes.Extends) is not None
        counts = Counter(block.name for block in self._tree.find_all(nodes.Block))
        for guard in self._tree.find_all(nodes.If):
            if (line := self._openings.get(guard.lineno)) is None:
                continue
            if guard.find(nodes.Extends):
                raise UnguardableError(line, "`extends` decides how the whole template is read")
            for block in guard.find_all(nodes.Block):
                if is_child or counts[block.name] > 1:
                    reason = f"`block {block.name}` is defined whatever `if` stands around it"
                    raise UnguardableError(line, reason)

    def check(self, expected: nodes.Template, on_platform: bool, is_today: bool) -> None:
        edge = nodes.TemplateData("\n")  # makes blank lines at either end count as blank lines
        pending: list[tuple[object, object, int]] = [
            ([edge, *self._tree.body, edge], [edge, *expected.body, edge], self._line)
        ]
        while pending:
            ours, theirs, line = pending.pop()
            if isinstance(ours, list) and isinstance(theirs, list):
                self._line = line
                left = [(item, self._line) for item in self._merged(ours, on_platform)]
                right = list(self._merged(theirs, None))
                pending += reversed([(a, b, at) for (a, at), b in zip(left, right, strict=False)])
                is_same = len(left) == len(right)
            elif isinstance(ours, nodes.Node) and type(ours) is type(theirs):
                pending += [(getattr(ours, f), getattr(theirs, f), line) for f in ours.fields]
                is_same = True
            else:
                is_same = ours == theirs
            if not is_same:
                raise UnguardableError(line, mismatch(is_today))

    def _merged(self, items: Sequence[object], on_platform: bool | None) -> Iterator[object]:
        flat = self._resolved(items, on_platform)
        for is_text, run in groupby(flat, lambda item: isinstance(item, nodes.TemplateData)):
            if not is_text:
                yield from run
            elif text := "".join(item.data for item in run if isinstance(item, nodes.TemplateData)):
                yield _without_blank_lines(text)

    def _resolved(self, items: Sequence[object], on_platform: bool | None) -> Iterator[object]:
        """`on_platform` is None for a tree without guards."""
        for item in items:
            if isinstance(item, nodes.Output):
                yield from item.nodes
            elif on_platform is not None and self._is_guard(item):
                assert isinstance(item, nodes.If)
                self._line = self._openings[item.lineno]
                holds = (item.test == self._condition) == on_platform
                yield from self._resolved(item.body if holds else item.else_, None)
            else:
                yield item

    def _is_guard(self, item: object) -> bool:
        if not isinstance(item, nodes.If) or item.lineno not in self._openings or item.elif_:
            return False
        return item.test in (self._condition, nodes.Not(self._condition))


def _without_blank_lines(text: str) -> list[str]:
    """Nor spaces at the ends of lines. After a backslash both matter, and stay."""
    *lines, last = text.split("\n")
    kept = lines[:1] + [b for a, b in pairwise(lines) if b.strip() or a.endswith("\\")]
    return [*(line if line.rstrip().endswith("\\") else line.rstrip() for line in kept), last]


class _JinjaVersions(NestedVersions):
    def indent(self, hunk: GuardHunk, body: Sequence[str]) -> str:
        return next((indent_of(line) for line in body if not line.isspace()), "")


class JinjaDialect(Dialect):
    """Guards for Jinja templates."""

    def __init__(self, guard: Guard, condition: str) -> None:
        super().__init__(guard, condition)
        self._test = parse_condition(condition)
        self.otherwise = self._tag("else")
        self.closing = self._tag("endif")

    def names(self) -> list[str]:
        return [name for name in _names(self._test) if name not in DEFAULT_NAMESPACE]

    def opening(self, is_negated: bool) -> str:
        if not is_negated:
            return self._tag(f"if {self.condition}")
        if isinstance(self._test, nodes.Name | nodes.Getattr | nodes.Getitem | nodes.Call):
            return self._tag(f"if not {self.condition}")
        return self._tag(f"if not ({self.condition})")

    def versions(self, today: Source, reverted: Source) -> FileVersions:
        return _JinjaVersions(today, reverted, outline_both(self._outline, today, reverted))

    def conditionals(self, source: Source) -> list[Conditional]:
        found = self._outline(source).conditionals(source.lines, self.polarities())
        return [c for c in found if all(LONE_TAG.fullmatch(source.lines[at]) for at in c.markers)]

    def prove(self, guarded: Source, openings: Mapping[int, int], versions: FileVersions) -> None:
        today, reverted = outline_both(self._parse, versions.today, versions.reverted)
        proof = JinjaProof(self._parse(guarded), openings, self._test)
        proof.check_blocks()
        proof.check(today, self.guard.keeps_change, is_today=True)
        proof.check(reverted, not self.guard.keeps_change, is_today=False)

    def _tag(self, statement: str) -> str:
        return f"{{% {statement} %}}" if self.guard.trim_blocks else f"{{%- {statement} %}}"

    def _outline(self, source: Source) -> Nesting:
        return outline(source, self.guard.trim_blocks)

    def _parse(self, source: Source) -> nodes.Template:
        return parse(source, self.guard.trim_blocks)


def _names(node: nodes.Node) -> list[str]:
    """Attributes count, since a missing one is silently false. A missing method is an error."""
    if isinstance(node, nodes.Name):
        return [node.name]
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        children[0] = node.node.node
    found = [name for child in children for name in _names(child)]
    return [*found, node.attr] if isinstance(node, nodes.Getattr) else found
