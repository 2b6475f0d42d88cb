"""`land --auto`: leave the wish with whoever can wait for it, and go."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from stacktool.bot.orders import Orders
from stacktool.bot.vocabulary import verb_of
from stacktool.errors import RefusedError, UsageError
from stacktool.gate.inspection import Case, Inspection
from stacktool.git import objects
from stacktool.land import outcome, workflow
from stacktool.land.aiming import take_aim
from stacktool.land.auto import turn_on_auto_merge
from stacktool.land.options import LandOptions
from stacktool.land.outcome import Landed
from stacktool.land.reporting import Reporter
from stacktool.land.routes import check_can_land
from stacktool.model.config import Config
from stacktool.repo import policy
from stacktool.repo.apply import until_settled
from stacktool.repo.context import Context
from stacktool.repo.proposals import intended_trunk
from stacktool.repo.trunks import find_trunk

BOT, GITHUB = "bot", "github"

_WORKFLOW = ".github/workflows/stacktool-bot.yml"


class Left(NamedTuple):
    report: Landed
    keeper: str | None = None  # None if there was nothing to wait for
    url: str | None = None
    is_new: bool = False


def land_when_ready(context: Context, target: str | None, options: LandOptions) -> Left:
    aim = take_aim(context, target, replace(options, wait=True))
    if isinstance(aim, Landed):
        return Left(aim)
    inspection, top = aim.inspection, aim.inspection.cases[aim.top]
    cases = [*(inspection.cases[number] for number in top.unlanded_below), top.as_top()]
    judged = replace(inspection, cases={**inspection.cases, top.number: cases[-1]})
    report = replace(Reporter(aim).report(judged, "", ()), route=None)
    blockers = [blocker for case in cases for blocker in case.blockers]
    if not all(blocker.can_be_awaited for blocker in blockers):
        raise outcome.blocked(report, has_written=False)
    if not top.arrival and (config := _bots_config(context)):
        is_new = _ask_bot(context, inspection, cases, config.bot_name, options)
        return Left(report, BOT, top.pull.url, is_new)
    if not blockers:  # GitHub refuses auto-merge for a PR that could merge now.
        heads = {case.number: case.proposal.head.oid for case in cases}
        return Left(workflow.land(context, str(top.number), replace(options, heads=heads)))
    is_new = turn_on_auto_merge(context, inspection, cases[-1], options)
    return Left(report, GITHUB, top.pull.url, is_new)


def _bots_config(context: Context) -> Config | None:
    """None if the default branch shows no sign of a bot."""
    default = find_trunk(context, None)
    config = policy.usable_trunk_config(context.clone, default)[0]
    has_workflow = objects.read_file(context.clone, default.tip, _WORKFLOW) is not None
    return config if config.declares_bot or has_workflow else None


def _ask_bot(
    context: Context,
    inspection: Inspection,
    cases: Sequence[Case],
    bot_name: str,
    options: LandOptions,
) -> bool:
    """False if that very wish is there already."""
    repo, pull, github = inspection.repository.id, cases[-1].pull, context.github
    if (viewer := inspection.repository.viewer).endswith("[bot]"):
        raise RefusedError(
            f"The bot takes no command from an App, and this token is that of {viewer}.",
            "Use a person's token, or `stacktool land --wait`.",
        )
    check_can_land(inspection, "", cases)
    if intended_trunk(context, github.survey(repo), pull, None) != inspection.trunk.name:
        raise RefusedError(
            f"#{pull.number} does not record that it is for {inspection.trunk.name}, so the bot "
            "would land it elsewhere.",
            "Run `stacktool submit` with the same --base first.",
        )
    if any(mark in (options.force_reason or "") for mark in "@`<[\u201c\u201d\u2018"):
        raise UsageError(
            "The reason goes into a comment, where @, `, <, [ and curly quotes have a meaning.",
            "Leave them out.",
        )
    words = ["land", *["-i"] * options.ignore_failing]
    words += ["-f", options.force_reason] if options.force_reason else []
    words += [w for c in cases for w in ("--head", f"{c.number}={c.proposal.head.oid}")]
    command, is_new = shlex.join(words), False

    def ask() -> None:
        nonlocal is_new
        (conversation,) = github.conversations.read(repo, [pull.number])
        orders = Orders(github, repo, conversation, bot_name, context.clock.now(), is_bot=False)
        last = orders.all[-1:] if is_new else []
        standing = takewhile(lambda o: verb_of(o.command) != "cancel", reversed(orders.unfinished))
        # Someone else's may be refused, or taken back.
        if not any((o.asker, o.command) == (viewer, command) for o in (*last, *standing)):
            is_new = True
            if not options.dry_run:
                github.conversations.add(conversation, f"@{bot_name} {command}")

    until_settled(context, ask)
    return is_new
