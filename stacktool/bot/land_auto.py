"""`land --auto`: leave the wish with whoever can wait for it, and go."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from stacktool.bot.commands.registry import verb_of
from stacktool.bot.read_commands import CommandList
from stacktool.changes import policy
from stacktool.changes.load import intended_trunk
from stacktool.changes.trunk import find_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git import objects
from stacktool.land import outcome, workflow
from stacktool.land.auto_merge import turn_on_auto_merge
from stacktool.land.options import LandOptions
from stacktool.land.outcome import Landed
from stacktool.land.reporting import Reporter
from stacktool.land.routes.choose import check_can_land
from stacktool.land.target import take_aim
from stacktool.model.settings.config import Config
from stacktool.plan.retry import until_settled

BOT, GITHUB = "bot", "github"

_WORKFLOW = ".github/workflows/stacktool-bot.yml"


class AutoLandResult(NamedTuple):
    report: Landed
    keeper: str | None = None  # None if there was nothing to wait for
    url: str | None = None
    is_new: bool = False


def land_when_ready(context: Context, target: str | None, options: LandOptions) -> AutoLandResult:
    land_target = take_aim(context, target, replace(options, wait=True))
    if isinstance(land_target, Landed):
        return AutoLandResult(land_target)
    stack_verdict, top = (
        land_target.stack_verdict,
        land_target.stack_verdict.verdicts[land_target.top],
    )
    verdicts = [*(stack_verdict.verdicts[number] for number in top.unlanded_below), top.as_top()]
    judged = replace(stack_verdict, verdicts={**stack_verdict.verdicts, top.number: verdicts[-1]})
    report = replace(Reporter(land_target).report(judged, "", ()), route=None)
    blockers = [blocker for verdict in verdicts for blocker in verdict.blockers]
    if not all(blocker.can_be_awaited for blocker in blockers):
        raise outcome.blocked(report, has_written=False)
    if not top.land_state and (config := _bots_config(context)):
        is_new = _ask_bot(context, stack_verdict, verdicts, config.bot_name, options)
        return AutoLandResult(report, BOT, top.pull.url, is_new)
    if not blockers:  # GitHub refuses auto-merge for a PR that could merge now.
        heads = {verdict.number: verdict.remote_change.head.oid for verdict in verdicts}
        return AutoLandResult(
            workflow.land(context, str(top.number), replace(options, heads=heads))
        )
    is_new = turn_on_auto_merge(context, stack_verdict, verdicts[-1], options)
    return AutoLandResult(report, GITHUB, top.pull.url, is_new)


def _bots_config(context: Context) -> Config | None:
    """None if the default branch shows no sign of a bot."""
    default = find_trunk(context, None)
    config = policy.usable_trunk_config(context.clone, default)[0]
    has_workflow = objects.read_file(context.clone, default.tip, _WORKFLOW) is not None
    return config if config.declares_bot or has_workflow else None


def _ask_bot(
    context: Context,
    stack_verdict: StackVerdict,
    verdicts: Sequence[PullVerdict],
    bot_name: str,
    options: LandOptions,
) -> bool:
    """False if that very wish is there already."""
    repo, pull, github = stack_verdict.repository.id, verdicts[-1].pull, context.github
    if (viewer := stack_verdict.repository.viewer).endswith("[bot]"):
        raise RefusedError(
            f"The bot takes no command from an App, and this token is that of {viewer}.",
            "Use a person's token, or `stacktool land --wait`.",
        )
    check_can_land(stack_verdict, "", verdicts)
    if intended_trunk(context, github.loader(repo), pull, None) != stack_verdict.trunk.name:
        raise RefusedError(
            f"#{pull.number} does not record that it is for {stack_verdict.trunk.name}, so the bot "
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
    words += [w for c in verdicts for w in ("--head", f"{c.number}={c.remote_change.head.oid}")]
    command, is_new = shlex.join(words), False

    def ask() -> None:
        nonlocal is_new
        (conversation,) = github.conversations.read(repo, [pull.number])
        orders = CommandList(
            github, repo, conversation, bot_name, context.clock.now(), is_bot=False
        )
        last = orders.all[-1:] if is_new else []
        review_state = takewhile(
            lambda o: verb_of(o.command) != "cancel", reversed(orders.unfinished)
        )
        # Someone else's may be refused, or taken back.
        if not any((o.asker, o.command) == (viewer, command) for o in (*last, *review_state)):
            is_new = True
            if not options.dry_run:
                github.conversations.add(conversation, f"@{bot_name} {command}")

    until_settled(context, ask)
    return is_new
