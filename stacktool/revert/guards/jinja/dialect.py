"""`{%- if %}`, `{%- else %}` and `{%- endif %}`."""

from collections.abc import Mapping, Sequence

from jinja2 import nodes
from jinja2.defaults import DEFAULT_NAMESPACE

from stacktool.revert.guards.dialect import Conditional, Dialect, FileVersions, outline_both
from stacktool.revert.guards.hunk import GuardHunk
from stacktool.revert.guards.jinja.outline import LONE_TAG, outline
from stacktool.revert.guards.jinja.parsing import parse, parse_condition
from stacktool.revert.guards.jinja.proof import JinjaProof
from stacktool.revert.guards.nesting import NestedVersions, Nesting
from stacktool.revert.guards.source import Source, indent_of
from stacktool.revert.guards.values import Guard


class _Templates(NestedVersions):
    def indent(self, hunk: GuardHunk, body: Sequence[str]) -> str:
        return next((indent_of(line) for line in body if not line.isspace()), "")


class JinjaDialect(Dialect):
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
        return _Templates(today, reverted, outline_both(self._outline, today, reverted))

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
