"""Which layout a submit uses."""

from collections.abc import Sequence

from stacktool.changes.change import Change
from stacktool.changes.stack import Stack
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import objects
from stacktool.model.pulls.layout import DIRECT_FILE, Layout
from stacktool.model.words import listed


def choose_layout(
    context: Context, snapshot: Stack, submitted: Sequence[Change], direct: bool | None
) -> Layout:
    """Only a flag converts PRs, since a change of base costs them their approvals."""
    if direct is not None:
        return Layout.DIRECT if direct else Layout.CLASSIC
    if not submitted:
        return Layout.CLASSIC
    in_review = [change for change in snapshot.changes if change.pull and change.pull.is_open]
    known = [c for c in submitted if c.layout] or [c for c in in_review if c.layout]
    direct_ones = [change.name for change in known if change.layout is Layout.DIRECT]
    classic_ones = [change.name for change in known if change.layout is Layout.CLASSIC]
    if direct_ones and classic_ones:
        raise RefusedError(
            f"This stack mixes the direct layout ({listed(direct_ones)}) "
            f"with the classic one ({listed(classic_ones)}).",
            "Choose one for all: `stacktool submit --direct` or `stacktool submit --no-direct`.",
        )
    if known:
        return Layout.DIRECT if direct_ones else Layout.CLASSIC
    is_asked_for = objects.has_file(context.clone, snapshot.stack.head.oid, DIRECT_FILE)
    return Layout.DIRECT if is_asked_for else Layout.CLASSIC
