"""`ci run`, `ci rerun` and `ci approve` in a comment. None of them waits for a job."""

import re
from collections.abc import Sequence
from functools import partial

import click

from stacktool.bot.errand import Answer, Errand, Right, Task
from stacktool.bot.pinning import head_as_seen
from stacktool.ci import operating
from stacktool.ci.operating import Request
from stacktool.ci.report import CiReport
from stacktool.ci.rows import Row
from stacktool.ci.scenes import Scene, find_scene, read_scene
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.ci.trust import UNAPPROVED
from stacktool.ci.verdicts import Stage
from stacktool.errors import RefusedError
from stacktool.github.actions import DispatchRefusedError
from stacktool.model.markdown import code_span

_LIKE_A_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_MOST_LINES = 30

_lanes = click.argument("lanes", metavar="[LANE]...", nargs=-1)


@click.group()
def ci() -> None:
    """Run this PR's lanes, and those of the open PRs below it."""


@ci.command()
@_lanes
def run(lanes: tuple[str, ...]) -> Task:
    """Start the jobs that have no result. A LANE runs even if no change needs it."""
    return Task(Right.WRITE, partial(_run, lanes=lanes))


@ci.command()
@_lanes
@click.option("--failed", is_flag=True, help="Only the jobs that failed.")
def rerun(lanes: tuple[str, ...], failed: bool) -> Task:
    """Run again the jobs that had ended when you asked."""
    return Task(Right.WRITE, partial(_rerun, lanes=lanes, failed=failed))


@ci.command()
@click.argument("words", metavar="[COMMIT] [LANE]...", nargs=-1)
def approve(words: tuple[str, ...]) -> Task:
    """Let all lanes run on an outsider's commit, and start them, with any LANE that you name.

    The commit is the head that the PR had when you asked, or else COMMIT, as a whole id.
    """
    commit = words[0] if words and _LIKE_A_COMMIT.fullmatch(words[0]) else None
    return Task(Right.WRITE, partial(_approve, commit=commit, lanes=words[bool(commit) :]))


def _run(errand: Errand, lanes: Sequence[str]) -> Answer:
    report = _start(errand, _scene(errand, lanes))
    return _answer(errand, "The lanes stand as follows.", report)


def _rerun(errand: Errand, lanes: Sequence[str], failed: bool) -> Answer:
    scene = _scene(errand, lanes)
    is_wanted = operating.has_failed if failed else operating.has_ended
    rows = operating.set_aside(errand.context, scene, is_wanted, _request(errand))
    if rows:
        names = dict.fromkeys(map(_name, rows[:_MOST_LINES]))
        said = f"Running again: {', '.join(names)}{', and more' * (len(rows) > _MOST_LINES)}."
    else:
        said = f"No job had {'failed' if failed else 'ended'} when you asked, so none is run again."
    return _answer(errand, said, _start(errand, scene))


def _approve(errand: Errand, commit: str | None, lanes: Sequence[str]) -> Answer:
    scene = _scene(errand, lanes)
    commit = (commit or head_as_seen(errand)).lower()
    operating.approve(errand.context, scene, commit, dry_run=False)
    if lanes:  # A trigger that names lanes starts no others.
        _start(errand, _scene(errand, ()))
    report = _start(errand, read_scene(errand.context, scene.choice))
    return _answer(errand, f"Lanes may run on {commit}. A later push needs a new approval.", report)


def _scene(errand: Errand, lanes: Sequence[str]) -> Scene:
    number = errand.pull.number
    if not errand.pull.is_open:
        raise RefusedError(f"#{number} is {errand.pull.state}, so no lane runs for it.")
    scene = find_scene(errand.context, f"#{number}", lanes=lanes)
    if not scene.policy.lanes:
        raise RefusedError(
            f"{scene.trunk.name} declares no lanes.", "`stacktool init` writes examples."
        )
    return scene


def _start(errand: Errand, scene: Scene) -> CiReport:
    # The hook leaves an expired result alone, unless there is a record that it is wanted.
    operating.set_aside(errand.context, scene, operating.has_expired, _request(errand))
    try:
        return trigger(errand.context, scene, TriggerOptions(errand.station.setup.remote_offer))
    except DispatchRefusedError as error:  # Trying again later would not help.
        raise RefusedError(error.message, error.hint) from None


def _request(errand: Errand) -> Request:
    return Request(errand.post.node_id, errand.post.written.timestamp())


def _answer(errand: Errand, opening: str, report: CiReport) -> Answer:
    rows = [row for row in report.rows if row.verdict]
    lines = [f"- {_name(row)}: {_standing(errand, row)}" for row in rows[-_MOST_LINES:]]
    if len(rows) > _MOST_LINES:
        lines.insert(0, f"- {len(rows) - _MOST_LINES} more, lower in the stack")
    return Answer("\n\n".join([opening, "\n".join(lines) or "No change here needs a lane."]))


def _standing(errand: Errand, row: Row) -> str:
    if row.stage not in (Stage.DUE, Stage.WAITING):
        return f"{row.state()}, {code_span(row.reason)}"
    if row.hold and row.hold.words == UNAPPROVED:
        return f"{UNAPPROVED}, with {code_span(f'@{errand.bot_name} ci approve')} on that PR"
    if row.hold:
        return code_span(row.hold.words)
    if row.lane.executor not in errand.station.setup.offer.executors:
        return f"left to a machine that runs {row.lane.executor} lanes, which this bot does not"
    return "queued"


def _name(row: Row) -> str:
    return f"{code_span(row.title)} for {row.subject.name}"
