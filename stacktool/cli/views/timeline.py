"""Timelines and lists of changes. Drawn without rich, which would be a fifth of `show`'s time."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cut, room_beside, wrap
from stacktool.model.reverts.history import Backport, Timeline, TimelineEvent

if TYPE_CHECKING:
    from stacktool.query.revisions import Listing
    from stacktool.query.show import ShownChange

_COLOURS = {"landed": "green", "relanded": "green", "reverted": "red", "in review": "cyan"}
_COLOURS |= {"partly reverted": "yellow", "partly relanded": "yellow", "guards removed": "green"}
_LATEST_TIME = 2**37


def show_timeline(terminal: Terminal, shown: "ShownChange", *, as_json: bool) -> None:
    timeline = shown.timeline
    if as_json:
        events = [
            asdict(event) | {"time": _when(event.time).isoformat()} for event in timeline.events
        ]
        more = {"url": shown.url, "revision_state": shown.revision_state, "trunk": shown.trunk}
        lists = {"timeline": events, "linked_prs": timeline.linked_pulls, "notes": shown.notes}
        backports = {"backports": [backport._asdict() for backport in timeline.backports]}
        terminal.show_json(_as_json(timeline) | more | lists | backports)
    else:
        names = [timeline.revision, timeline.pr and f"#{timeline.pr}"]
        heading = "  ".join([*(str(name) for name in names if name), inert(_title(timeline))])
        lines = [click.style(line, bold=True) for line in _wrap(terminal, heading, 0)]
        facts = [_coloured(_state(timeline)) + f" ({inert(shown.trunk)})", shown.url]
        facts.append(shown.revision_state and f"Phabricator: {inert(shown.revision_state)}")
        lines += filter(None, facts)
        lines += [""] * bool(timeline.events)
        width = max((len(event.kind) for event in timeline.events), default=0)
        lines += (
            line for event in timeline.events for line in _event_lines(terminal, event, width)
        )
        lines += [""] * bool(timeline.backports) + list(map(_backport_line, timeline.backports))
        lines += [""] * bool(timeline.linked_pulls) + [
            f"linked: {inert(url)}" for url in timeline.linked_pulls
        ]
        terminal.show_lines(lines)
    for note in shown.notes:
        terminal.note(note)


def show_listing(terminal: Terminal, listing: "Listing", *, as_json: bool) -> None:
    timelines = listing.timelines
    if as_json:
        more = {"trunk": listing.trunk, "notes": listing.notes}
        terminal.show_json({"revisions": list(map(_as_json, timelines)), **more})
    else:
        rows = [(s.revision or "-", f"#{s.pr}" if s.pr else "-", _state(s)) for s in timelines]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        room = room_beside(terminal.width, sum(widths) + 18)
        lines = []
        for timeline, (revision, pull, state) in zip(timelines, rows, strict=True):
            cells = [revision.ljust(widths[0]), pull.ljust(widths[1]), _coloured(state, widths[2])]
            lines.append("  ".join([*cells, _day(timeline.time), cut(_title(timeline), room)]))
        terminal.show_lines(lines[::-1])
    for note in listing.notes + (() if timelines else ("No change matches.",)):
        terminal.note(note)


def _as_json(timeline: Timeline) -> dict[str, object]:
    return {
        "revision": timeline.revision,
        "pr": timeline.pr,
        "title": _title(timeline),
        "commit": timeline.commit,
        "state": timeline.state,
        "reverts": [asdict(revert) for revert in timeline.reverts],
        "author": timeline.author,
    }


def _event_lines(terminal: Terminal, event: TimelineEvent, width: int) -> list[str]:
    margin = 12 + width + 2
    first, *rest = _wrap(terminal, inert(event.words), margin)
    lines = [f"{click.style(_day(event.time), dim=True)}  {_coloured(event.kind, width)}  {first}"]
    lines += [" " * margin + line for line in rest]
    for ground in event.evidence:
        for number, line in enumerate(_wrap(terminal, inert(ground), margin + 2)):
            lines.append(" " * margin + click.style(f"{' ' if number else '-'} {line}", dim=True))
    return lines


def _backport_line(backport: Backport) -> str:
    names = [backport.pr and f"#{backport.pr}", backport.commit and backport.commit[:10]]
    known = ", ".join(str(name) for name in names if name)
    state = _coloured(backport.state.replace("-", " "))
    return f"backport to {inert(backport.branch)}: {state} ({known})"


def _title(timeline: Timeline) -> str:
    return timeline.title.removesuffix(f" (#{timeline.pr})")


def _state(timeline: Timeline) -> str:
    if timeline.state is None:
        return "unknown" if timeline.pr else "not submitted"
    return timeline.state.replace("-", " ")


def _coloured(words: str, width: int = 0) -> str:
    return click.style(words.ljust(width), fg=_COLOURS.get(words))


def _wrap(terminal: Terminal, text: str, margin: int) -> list[str]:
    return wrap(text, room_beside(terminal.width, margin))


def _when(time: int) -> datetime:
    return datetime.fromtimestamp(min(max(time, 0), _LATEST_TIME), UTC)


def _day(time: int) -> str:
    return _when(time).astimezone().date().isoformat()
