"""Several stacks at once, each top first: the inbox, and my own."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.rows import RowText, aligned
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.words import counted, listed
from stacktool.review.outcome import of_pull

if TYPE_CHECKING:
    from stacktool.query.list_stacks import ListedPull, OpenStack
    from stacktool.review.inbox import Inbox

_REASONS = {
    "changed": ("changed since your review", "yellow"),
    "requested": ("requested", "cyan"),
    "team": ("requested of your team", "cyan"),
    "dismissed": ("your review was dismissed", "yellow"),
}
_REVIEWS = {
    "changes-requested": ("changes requested by", "red"),
    "approved": ("approved by", "green"),
    "approved-earlier": ("approved earlier by", "yellow"),
    "none": ("not reviewed", None),
}
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))

_Row = tuple[PullRequest, str, str | None]  # with a remark and its colour


def show_inbox(terminal: Terminal, inbox: "Inbox", now: float, *, as_json: bool) -> None:
    if as_json:
        stacks = [
            {"changes": [_as_json(w.pull, w.head) | {"reason": w.reason} for w in stack]}
            for stack in inbox.stacks
        ]
        terminal.show_json({"stacks": stacks, "notes": inbox.notes})
    elif inbox.stacks:
        blocks = []
        for stack in inbox.stacks:
            authors = dict.fromkeys(each.pull.author or "a deleted user" for each in stack)
            rows = [(each.pull, *_REASONS[each.reason]) for each in stack]
            blocks += _block(terminal, listed(authors), rows, now)
        first = inbox.stacks[0][0]
        flag = " --since-review" if first.reason == "changed" else ""
        terminal.show_lines([*blocks, _next(f"stacktool diff {first.pull.number}{flag}")])
    else:
        terminal.note("Nothing waits for your review.")
    for note in inbox.notes:
        terminal.note(note)


def show_stacks(
    terminal: Terminal, stacks: Sequence["OpenStack"], now: float, *, as_json: bool
) -> None:
    if as_json:
        terminal.show_json({"stacks": list(map(_stack_as_json, stacks))})
        return
    blocks = []
    for stack in stacks:
        top = stack.changes[-1].pull.number
        place = stack.branch or f"`stacktool checkout {top}`"
        heading = f"{'* ' * stack.is_current}{place} -> {stack.trunk}"
        blocks += _block(terminal, heading, list(map(_listed_row, stack.changes)), now)
    terminal.show_lines(blocks[:-1])
    if not stacks:
        terminal.note("You have no open pull requests. `stacktool submit` opens them.")


def _listed_row(change: "ListedPull") -> _Row:
    words, colour = _REVIEWS[change.review]
    return change.pull, f"{words} {listed(change.reviewers, most=2)}".rstrip(), colour


def _block(terminal: Terminal, heading: str, rows: Sequence[_Row], now: float) -> list[str]:
    width = max(len(str(pull.number)) for pull, *_ in rows)
    lines = [
        RowText(
            "  " + click.style(f"#{pull.number:<{width}}", bold=True),
            pull.title,
            "draft, " * pull.is_draft + remark,
            colour,
        )
        for pull, remark, colour in reversed(rows)
    ]
    age = _ago(now - max(pull.updated.timestamp() for pull, *_ in rows))
    facts = click.style(f"{counted(len(rows), 'PR')}, updated {age}", dim=True)
    return [f"{click.style(inert(heading), bold=True)}  {facts}", *aligned(terminal, lines), ""]


def _next(command: str) -> str:
    return f"Next: {click.style(command, fg='cyan', bold=True)}"


def _ago(seconds: float) -> str:
    spans = (
        f"{counted(int(seconds // size), unit)} ago" for unit, size in _UNITS if seconds >= size
    )
    return next(spans, "just now")


def _as_json(pull: PullRequest, head: str) -> dict[str, object]:
    return asdict(of_pull(pull, head)) | {
        "author": pull.author,
        "state": "draft" if pull.is_draft else "open",
        "updated": pull.updated.isoformat(),
    }


def _stack_as_json(stack: "OpenStack") -> dict[str, object]:
    changes = [
        _as_json(each.pull, each.head) | {"review": each.review, "reviewers": each.reviewers}
        for each in stack.changes
    ]
    where = {"trunk": stack.trunk, "branch": stack.branch, "current": stack.is_current}
    return {**where, "changes": changes}
