from functools import partial

import click

from stacktool.bot import landed_pulls
from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.bot.hunk_list import hunk_list
from stacktool.bot.landed_pulls import comment_form, for_commenters, target_of, with_notes
from stacktool.bot.landing import as_the_bot
from stacktool.changes.trunk import find_trunk
from stacktool.errors import MergeDeclinedError, PushRuleError, RemoteError
from stacktool.git import objects
from stacktool.land.options import LandOptions
from stacktool.land.outcome import StoppedError, UnfinishedError, WaitingError, blocker_lines
from stacktool.model.markdown import code_block, code_span
from stacktool.model.reverts.note import Action, RevertNote
from stacktool.model.words import listed
from stacktool.revert import flags
from stacktool.revert.landed_change import LandedChange, TrunkHistory
from stacktool.revert.landing import RevertStoppedError, revert_on_trunk
from stacktool.revert.outcome import RevertOutcome
from stacktool.revert.request import HunkSelection, Platform, RevertRequest
from stacktool.revert.workflow import hunks_of


@click.command()
@flags.reason_options
@flags.selection_options
@flags.platform_options
@flags.with_dependents
def revert(
    reason: str | None,
    category: str | None,
    paths: tuple[str, ...],
    excluded: tuple[str, ...],
    hunks: tuple[str, ...],
    list_hunks: bool,
    keep_on: str | None,
    only_on: str | None,
    guard: str | None,
    condition: str | None,
    with_dependents: bool,
) -> CommandTask:
    """Take back this landed change, or a part of it.

    A revert that needs checks or review first gets a PR, which stays open.
    """
    selection = HunkSelection(paths, excluded, hunks, is_strict=True)
    if list_hunks:
        return CommandTask(Permission.AUTHOR, partial(_list_hunks, selection))
    reason = landed_pulls.checked_text(flags.checked_reason(reason))
    platform = flags.checked_platform(keep_on, only_on, guard, condition)
    return CommandTask(
        Permission.WRITE, partial(_revert, reason, category, selection, platform, with_dependents)
    )


def _look(ctx: CommandContext) -> tuple[TrunkHistory, LandedChange]:
    trunk = find_trunk(ctx.context, landed_pulls.trunk_of(ctx))
    past = TrunkHistory(ctx.context, trunk, trunk.tip)
    return past, past.find(target_of(ctx))


@for_commenters()
def _list_hunks(selection: HunkSelection, ctx: CommandContext) -> Answer:
    how = comment_form(ctx, "revert -m REASON --hunk FILE:N")
    return Answer(f"Revert one with {how}.\n\n{hunk_list(hunks_of(*_look(ctx), selection))}")


@for_commenters()
def _revert(
    reason: str,
    category: str | None,
    selection: HunkSelection,
    platform: Platform | None,
    with_dependents: bool,
    ctx: CommandContext,
) -> Answer:
    past, subject = _look(ctx)
    trunk, earlier = past.trunk.name, _made_for_this_comment(ctx, subject)
    if taken_back := sorted(earlier.keys() - {each.commit for each in subject.reverts}):
        return Answer(f"This was reverted in {listed(taken_back)}, and has been relanded since.")
    asking = landed_pulls.asking_of(ctx)
    request = RevertRequest(
        target_of(ctx), reason, category, selection, platform, with_dependents, asking=asking
    )
    options = as_the_bot(ctx, LandOptions(trunk))
    # The bot's token may be exempt from rules that bind a writer. An admin could lift them anyway.
    is_admin = ctx.context.github.rest.permission(ctx.repository.id, ctx.asker) == "admin"
    try:
        outcome = revert_on_trunk(ctx.context, request, options, verify=False, may_bypass=is_admin)
    except RevertStoppedError as stopped:
        return _left_open(ctx, stopped)
    except StoppedError as stopped:  # while tidying up after an earlier run
        raise stopped.error from stopped
    if outcome.changes:
        made = outcome.changes[-1]
        return _landed(ctx, trunk, made.change.commit, made.note, outcome)
    if ours := [each.commit for each in subject.reverts if each.commit in earlier]:
        return _landed(ctx, trunk, ours[-1], earlier[ours[-1]], RevertOutcome())
    return Answer(with_notes("", outcome))


def _made_for_this_comment(ctx: CommandContext, subject: LandedChange) -> dict[str, RevertNote]:
    """A run that was cut short may have got as far as the trunk."""
    return {
        oid: note
        for oid, commit in objects.read_commits(ctx.context.clone, subject.sequels).items()
        for note in RevertNote.all_in(commit.message.text)[:1]
        if note.action is Action.REVERT and note.asking == landed_pulls.asking_of(ctx)
    }


def _landed(
    ctx: CommandContext,
    trunk: str,
    commit: str | None,
    note: RevertNote | None,
    outcome: RevertOutcome,
) -> Answer:
    deed = "Partly reverted" if note and note.is_partial else "Reverted"
    way_back = comment_form(ctx, "reland")
    text = f"{deed} on {code_span(trunk)} in {commit}. To bring it back, comment {way_back}."
    return Answer(with_notes(text, outcome), pushed_trunk=trunk)


def _left_open(ctx: CommandContext, stopped: RevertStoppedError) -> Answer:
    error, number, land = stopped.error, stopped.pull, comment_form(ctx, "land")
    blockers = blocker_lines(stopped.outcome.entries)
    if isinstance(error, WaitingError) and not blockers:
        text = (
            f"The revert is #{number}. Its landing has begun, and waits for GitHub or for the "
            "trunk's owner. Repeat this command here later to see it through."
        )
        return Answer(text, new_heads=(number,))
    is_no_outage = isinstance(error, UnfinishedError | MergeDeclinedError | PushRuleError)
    if isinstance(error, RemoteError) and not is_no_outage:
        raise error from stopped
    if stopped.needs_review:
        way = f"Once someone who did not ask for it has approved it, comment {land} there."
    else:
        way = (
            "It needs no review if you repeat this command here once that has cleared. "
            f"Or have it approved, and comment {land} there."
        )
    reasons = "\n".join([*stopped.needs, *blockers]) if blockers else error.message
    lead = f"The revert is #{number}, which has not landed yet."
    return Answer("\n\n".join([lead, code_block(reasons), way]), new_heads=(number,))
