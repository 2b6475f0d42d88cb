"""Plan: from a board to the jobs to stop and the jobs to start."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from stacktool.ci.board import Board
from stacktool.ci.records import Claim, Purpose
from stacktool.ci.report import rows_in_question
from stacktool.ci.rows import Row
from stacktool.ci.verdicts import Stage, Verdict
from stacktool.model.lanes import LOCAL, Lane


class Wish(NamedTuple):
    """A job that should run, and the row that it is for."""

    row: Row
    verdict: Verdict
    purpose: Purpose
    executor: str

    @property
    def lane(self) -> Lane:
        return self.verdict.task.lane

    @property
    def aside(self) -> str:
        """What tells its output from that of the job's first run."""
        if self.verdict is not self.row.verdict:
            return "at the base"
        return "again" if self.verdict.last else ""

    @property
    def words(self) -> str:
        at_base = "" if self.verdict is self.row.verdict else "the base of "
        return f"{self.verdict.task.title} for {at_base}{self.row.subject.name}"


def wishes(board: Board, has_device: Callable[[Lane], bool], *, all_here: bool) -> list[Wish]:
    """Each key once, from the bottom of the stack up. `all_here` overrides the lanes' executors."""
    by_key: dict[str, Wish] = {}
    for row in rows_in_question(board.scene, board.rows):
        for verdict in () if row.hold else board.verdicts_behind(row):
            executor = LOCAL if all_here else verdict.task.lane.executor
            wish = Wish(row, verdict, _purpose(board, row), executor)
            if board.scene.choice.is_routine and _has_lain_idle(board, row):
                continue
            if verdict.stage is Stage.DUE or _would_be_real(board, wish, has_device):
                by_key.setdefault(verdict.task.key, wish)
    return list(by_key.values())


def within_caps(board: Board, wanted: list[Wish]) -> list[Wish]:
    taken = Counter(claim.lane for claim in board.judge.running.values())
    allowed = []
    for wish in wanted:
        if taken[wish.lane.name] < (wish.lane.max_parallel or float("inf")):
            taken[wish.lane.name] += 1
            allowed.append(wish)
    return allowed


def is_over_cap(board: Board, lane: Lane) -> bool:
    running = sum(claim.lane == lane.name for claim in board.judge.running.values())
    return running > (lane.max_parallel or running)


def superseded(board: Board) -> list[Claim]:
    """The claims of these PRs that nothing in the scene is waiting for any more."""
    scene, choice = board.scene, board.scene.choice
    wanted = {
        verdict.task.key
        for row in board.rows
        for verdict in board.verdicts_behind(row)
        if verdict.stage is not Stage.SUSPENDED
    }
    heads = {subject.number: subject for subject in scene.subjects if subject.head}

    def is_superseded(claim: Claim) -> bool:
        if claim.pr in scene.closed or (claim.lane in board.judge.pauses):
            return True
        if choice.is_for_landing:
            is_own = any(subject.number == claim.pr for subject in scene.subjects)
            return is_own and claim.purpose is Purpose.LANDING
        if (subject := heads.get(claim.pr)) is None or claim.pr is None:
            return False
        if claim.purpose is Purpose.RULES:
            return not choice.config_from_pr
        if claim.purpose is Purpose.LANDING or claim.tree == subject.tree:
            return False
        if claim.purpose is Purpose.TRIAL and not choice.config_from_pr:
            return True
        lane = scene.policy.lanes.get(claim.lane)
        versions = filter(None, [subject.version, subject.base])
        tasks = (task for at in versions for task in board.tasks.of(lane, at)) if lane else ()
        return claim.name not in {task.key for task in tasks}

    claims = filter(None, (stored.record for stored in board.shelves.claims.values()))
    unfinished = (claim for claim in claims if claim.name not in board.finished)
    return [claim for claim in unfinished if claim.name not in wanted and is_superseded(claim)]


def _has_lain_idle(board: Board, row: Row) -> bool:
    """Nothing was pushed or asked since its result expired. Renewing those would never end."""
    if not (row.verdict and (expired := row.verdict.expired)):
        return False
    # Any run counts, or heads that share a job would renew it in turns.
    is_seen = row.subject.head in row.verdict.tested or board.is_history(row)
    return is_seen and expired.round == row.verdict.round


def _would_be_real(board: Board, wish: Wish, has_device: Callable[[Lane], bool]) -> bool:
    """Whether a run from here would be on the real device, where only emulation has been."""
    verdict, last = wish.verdict, wish.verdict.last
    if not (last and verdict.is_makeshift and verdict.stage in (Stage.EMULATED, Stage.FAILED)):
        return False
    if any(board.judge.of(need).stage is not Stage.PASSED for need in verdict.task.needs):
        return False
    return has_device(wish.lane) if wish.executor == LOCAL else last.executor != wish.executor


def _purpose(board: Board, row: Row) -> Purpose:
    if board.scene.choice.is_for_landing:
        return Purpose.LANDING
    if board.scene.choice.config_from_pr:
        return Purpose.TRIAL
    is_asked_for = row.selection.was_asked_for or board.scene.choice.is_whole_stack
    return Purpose.ASKED if is_asked_for else Purpose.RULES
