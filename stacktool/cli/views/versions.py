"""A pull request's versions, newest first, each with the reviews and threads that it got."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

import click

from stacktool.changes.versions import Version
from stacktool.cli import pager
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.patch import patch_lines
from stacktool.git.runner import decode
from stacktool.model.pulls.timeline import Review, ReviewVerdict, Thread
from stacktool.model.text import normalize, readable
from stacktool.model.words import counted, listed
from stacktool.review.log import PENDING_NOTE, Log, VersionDiff, VersionKind

_INDENT = 4
_VERDICTS = {
    ReviewVerdict.APPROVED: ("approved", "green"),
    ReviewVerdict.CHANGES_REQUESTED: ("requested changes", "red"),
    ReviewVerdict.COMMENTED: ("commented", "cyan"),
    ReviewVerdict.DISMISSED: ("gave a review that was dismissed", "yellow"),
}


def show_log(invocation: Invocation, log: Log, *, as_json: bool) -> None:
    terminal = invocation.terminal
    if as_json:
        terminal.show_json(_as_json(log))
    else:
        pager.page(invocation, "log", list(_Drawing(terminal, log).lines()))
    for note in log.notes:
        terminal.note(note)


class _Drawing:
    def __init__(self, terminal: Terminal, log: Log) -> None:
        self._width = terminal.width
        self._log = log

    def lines(self) -> Iterator[str]:
        log, change = self._log, self._log.change
        heading = "  ".join(filter(None, [f"#{change.pr}", change.revision, change.title]))
        yield from (click.style(line, bold=True) for line in self._wrapped(heading, 0))
        yield inert(f"{log.state}, by {_name(log.author)}: {change.url}")
        if log.pending:
            yield from ["", click.style(PENDING_NOTE, fg="yellow", bold=True)]
            yield from [*self._summary(log.pending), *_patch(log.pending)]
        for version, step in reversed(list(zip(log.versions.all, log.steps, strict=True))):
            facts = [version.head.short, _time(version.time), inert(version.author)]
            facts += ["(force push)"] * bool(version.forced_by)
            name = click.style(version.name.ljust(_INDENT - 1), fg="yellow", bold=True)
            yield from ["", f"{name} {'  '.join(facts)}"]
            yield from [*self._wrapped(version.note, _INDENT), *self._summary(step)]
            yield from [*self._feedback(version), *_patch(step)]
        if orphans := list(self._feedback(None)):
            yield from ["", click.style("On commits that GitHub no longer lists", bold=True)]
            yield from orphans

    def _summary(self, step: VersionDiff) -> Iterator[str]:
        words = {
            VersionKind.REBASED: "mere rebase",
            VersionKind.UNCHANGED: "same code",
        }.get(step.kind, f"changes {listed(step.files) or 'nothing new'}")
        if step.conflicts:
            words += f"; rebased over conflicts in {listed(step.conflicts)}"
        yield from (click.style(line, dim=True) for line in self._wrapped(f"({words})", _INDENT))

    def _feedback(self, version: Version | None) -> Iterator[str]:
        log = self._log
        for review in log.reviews:
            if log.versions.at(review.commit) is version:
                yield from self._review(review)
        for thread in log.threads:
            if log.versions.at(thread.commit) is version:
                yield from self._thread(thread)

    def _review(self, review: Review) -> Iterator[str]:
        words, colour = _VERDICTS[review.verdict]
        verdict = click.style(f"{inert(_name(review.author))} {words}", fg=colour)
        yield f"{' ' * _INDENT}{verdict}  {click.style(_time(review.time), dim=True)}"
        yield from self._quoted(review.body)

    def _thread(self, thread: Thread) -> Iterator[str]:
        place = inert(thread.path) + (f":{thread.line}" if thread.line else "")
        state = "resolved" if thread.is_resolved else click.style("unresolved", fg="yellow")
        yield f"{' ' * _INDENT}{click.style(place, fg='cyan')}  {state}"
        for comment in thread.comments:
            yield from self._quoted(f"{_name(comment.author)}: {comment.body}")
        if thread.omitted:
            yield from self._quoted(f"({counted(thread.omitted, 'more comment')} on GitHub)")

    def _quoted(self, text: str) -> Iterator[str]:
        """The bar keeps a comment from passing for a verdict."""
        margin = " " * _INDENT + click.style("| ", dim=True)
        return (margin + line[_INDENT + 2 :] for line in self._wrapped(text, _INDENT + 2))

    def _wrapped(self, text: str, indent: int) -> Iterator[str]:
        room = self._width and max(self._width - indent, 20)
        for line in inert(normalize(text)).split("\n") if text else ():
            parts = textwrap.wrap(line, room, break_on_hyphens=False) if room else [line]
            yield from (" " * indent + part for part in parts or [""])


def _patch(step: VersionDiff) -> list[str]:
    return ["", *patch_lines(step.patch)] if step.patch else []


def _name(login: str | None) -> str:
    return login or "a deleted user"


def _time(time: datetime) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M")


def _as_json(log: Log) -> dict[str, object]:
    def number(commit: str | None) -> int | None:
        version = log.versions.at(commit)
        return version.number if version else None

    versions = [
        {
            "version": version.number,
            "commit": version.head.oid,
            "start": version.start,
            "note": version.note,
            "author": version.author,
            "time": version.time.isoformat(),
            "forced": version.forced_by is not None,
            **_step_json(step),
        }
        for version, step in zip(log.versions.all, log.steps, strict=True)
    ]
    reviews = [
        {
            "version": number(review.commit),
            "author": review.author,
            "verdict": review.verdict,
            "body": review.body,
            "time": review.time.isoformat(),
        }
        for review in log.reviews
    ]
    threads = [
        {
            "version": number(thread.commit),
            "path": thread.path,
            "line": thread.line,
            "resolved": thread.is_resolved,
            "comments": [
                each._asdict() | {"time": each.time.isoformat()} for each in thread.comments
            ],
        }
        for thread in log.threads
    ]
    return asdict(log.change) | {
        "author": log.author,
        "state": log.state,
        "versions": versions,
        "pending": log.pending and _step_json(log.pending),
        "reviews": reviews,
        "threads": threads,
        "notes": log.notes,
    }


def _step_json(step: VersionDiff) -> dict[str, object]:
    return {
        "kind": step.kind,
        "files": list(map(readable, step.files)),
        "conflicts": list(map(readable, step.conflicts)),
        "patch": readable(decode(step.patch)) or None,
    }
