"""What each command that only reads must answer, going by the record.

Each `_ask_…` function works out the right answer. Its `_check_…` function gets what the command
did, the trunk's commits and that answer, and yields a sentence for each disagreement.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tests.support.team.record import MAINTAINER
from tests.support.team.trees import NAME, SpotConflictError, diff_of, inverse, patched

_NOT_LANDED = frozenset(["same", "rebased", "reworded", "changed", "behind"])


class TeamQuestion(NamedTuple):
    """A command and its right answer. Two are equal for as long as that answer stays the same."""

    login: str
    command: str
    check: Callable
    answer: tuple

    def disagreements(self, people, trunk):
        if self.command.startswith("@"):
            text, number = self.command.split(" on #")
            reply = people.bot.say(int(number), text, self.login)
            return list(self.check(reply, trunk, *self.answer))
        people.github.sandbox.clear_requests()
        outcome = people.clones[self.login].run(*self.command.split(), "--json", expect=None)
        assert not any(each["writes"] for each in people.github.sandbox.requests()), (
            f"{self.command} wrote to GitHub"
        )
        assert outcome.code in (0, 2, 3, 4), f"{self.command}: {outcome.out}{outcome.err}"
        return list(self.check(outcome, trunk, *self.answer))


def questions_about(record, subject):
    """`subject` is an author's login, or a change that has a PR."""
    if not isinstance(subject, str):
        return [ask(record, subject) for ask in (_ask_show, _ask_land_pull, _ask_revert, _ask_bot)]
    if not record.stacks[subject].copies:
        return []
    return [ask(record, subject) for ask in (_ask_status, _ask_land_stack, _ask_rebase)]


def _exit(outcome):
    message = outcome.json["error"]["message"] if outcome.code else ""
    return f"exits with {outcome.code} {' '.join(message.split())!r}"


def _either(words):
    return " or ".join(sorted(words))


def _lacks_changed_since(row, trunk, landings):
    right = {f"landed as {trunk[position][:10]}, but has changed since" for position in landings}
    return right and right.isdisjoint(row["blockers"])


def _ask_status(record, login):
    stack, rows = record.stacks[login], []
    parents = record.trees_of(stack)[:-1]
    for copy, parent, is_ready in zip(stack.copies, parents, record.readiness(stack), strict=True):
        change = copy.change
        is_changed = change.is_on_trunk and record.has_landed(copy) is False
        changed_since = change.landings if is_changed else ()
        rows.append((change.pr, _local_states(record, copy, parent), is_ready, changed_since))
    return TeamQuestion(login, "status", _check_status, tuple(rows))


def _local_states(record, copy, parent):
    """The values of `local` that are right."""
    change, has_landed = copy.change, record.has_landed(copy)
    if not change.pr:
        return {"new"}
    if not change.is_in_review:
        return {True: {"landed"}, False: _NOT_LANDED, None: {"landed", *_NOT_LANDED}}[has_landed]
    if copy.lacks_edits:
        return {"behind"}
    unedited = "same" if parent == change.latest.parent else "rebased"
    states = {unedited if copy.diff == change.latest.diff else "changed"}
    if change.latest.is_pushed:  # It is the PR's diff, but has not been submitted.
        states.add("changed")
    if not copy.is_as_submitted:  # The PR may have been merely rebased.
        states.add("behind")
    if change.co_authors:
        states.add("reworded")
    return states


def _check_status(outcome, trunk, *rows):
    if outcome.code:
        yield _exit(outcome)
    elif outcome.column("pr") != (numbers := [number for number, *_ in rows]):
        yield f"lists the PRs {outcome.column('pr')}, not {numbers}"
    else:
        for row, right in zip(outcome.changes, rows, strict=True):
            number, local, is_ready, changed_since = right
            said = f"#{number} is {row['local']} {row['blockers']}"
            if row["local"] not in local:
                yield f"{said}, not {_either(local)}"
            elif is_ready == bool(row["blockers"]):
                yield f"{said}, but it is {'' if is_ready else 'not '}ready"
            elif _lacks_changed_since(row, trunk, changed_since):
                yield f"{said}, but it has changed since it landed"


def _ask_land_stack(record, login):
    stack, rows = record.stacks[login], []
    readiness = record.readiness(stack)

    def is_finished(copy):
        """Otherwise `land` may stop to say what is left of its PR."""
        change = copy.change
        return record.has_landed(copy) and not (change.is_open or change.has_changed_since_landing)

    for copy, is_ready in zip(stack.copies, readiness, strict=True):
        if (change := copy.change).pr:
            landings = change.landings if is_finished(copy) else ()
            rows.append((change.pr, not change.is_on_trunk and is_ready, landings, ()))
    if all(map(is_finished, stack.copies)) or any(would_land for _, would_land, *_ in rows):
        succeeds = True
    else:
        succeeds = False if readiness[0] is False else None
    return TeamQuestion(login, "land --dry-run", _check_land, (succeeds, *rows))


def _ask_land_pull(record, change):
    command = f"land {change.pr} --dry-run"
    if change.awaits_closing:
        return TeamQuestion(MAINTAINER, command, _check_refusal, (4, change.history[-1]))
    if not change.is_on_trunk:
        succeeds = record.can_land(change)
        changes = [*change.unlanded_below, change] if succeeds else [change]
        rows = [(each.pr, succeeds, (), ()) for each in changes]
    elif change.has_changed_since_landing:
        succeeds, rows = False, [(change.pr, False, (), change.landings)]
    else:
        succeeds, rows = True, [(change.pr, False, change.landings, ())]
    return TeamQuestion(MAINTAINER, command, _check_land, (succeeds, *rows))


def _check_land(outcome, trunk, succeeds, *rows):
    """A row has the landings of its PR in one of two places: as it is now, or as it once was."""
    if "changes" not in outcome.json or succeeds == bool(outcome.code):
        yield _exit(outcome)
        return
    entries = {entry["pr"]: entry for entry in outcome.changes}
    for number, would_land, landings, changed_since in rows:
        row = entries.get(number, {"action": None, "blockers": []})
        said = f"#{number} is {row['action']} {row['blockers']}"
        commits = [trunk[position] for position in landings]
        if would_land not in (None, row["action"] == "landed"):
            yield f"{said}, but it {'can' if would_land else 'cannot'} land"
        elif _lacks_changed_since(row, trunk, changed_since):
            yield f"{said}, but it has changed since it landed"
        elif landings and row["action"] not in ("unchanged", None):
            yield f"{said}, but it has landed"
        elif landings and row["action"] and not outcome.code and row["commit"] not in commits:
            yield f"#{number} landed as {row['commit']}, not {_either(commits)}"


def _ask_rebase(record, login):
    """There are no rows if it meets a conflict."""
    stack, rows = record.stacks[login], []
    if rebased := record.rebased(stack, record.tip):
        for change in (copy.change for copy in stack.copies):
            is_dropped = rebased.copy_of(change) is None
            needs_note = not is_dropped and bool(change.history) and change.history[0] > stack.base
            rows.append((change.pr, is_dropped, needs_note))
    return TeamQuestion(login, "rebase --dry-run", _check_rebase, tuple(rows))


def _check_rebase(outcome, trunk, *rows):
    if outcome.code != (0 if rows else 4):
        yield f"{_exit(outcome)}, but there is {'no' if rows else 'a'} conflict"
    elif rows:
        for (number, is_dropped, needs_note), row in zip(rows, outcome.changes, strict=True):
            if is_dropped != (row["action"] == "dropped"):
                yield f"#{number} is {row['action']}, not {'dropped' if is_dropped else 'kept'}"
            elif needs_note and not re.search(rf"#{number}\b", " ".join(outcome.json["notes"])):
                yield f"#{number} is kept with no note, though it has been on the trunk"


def _ask_show(record, change):
    history = () if change.is_in_review else change.history
    return TeamQuestion(MAINTAINER, f"show {change.pr}", _check_show, (change.state, *history))


def _check_show(outcome, trunk, state, *history):
    if outcome.code:
        yield _exit(outcome)
        return
    shown, commits = outcome.json, [trunk[position] for position in history]
    said = shown["state"], shown["commit"], [revert["commit"] for revert in shown["reverts"]]
    if said != (right := (state, next(iter(commits), None), commits[1::2])):
        yield f"its state, commit and reverts are {said}, not {right}"


def _ask_revert(record, change):
    command, tree = f"revert {change.pr} -m Broken --dry-run", record.trunk[-1]
    if not change.history:
        return TeamQuestion(MAINTAINER, command, _check_refusal, (2, None))
    if change.is_squashed:
        return TeamQuestion(MAINTAINER, command, _check_refusal, (3, change.history[0]))
    if not change.is_on_trunk:
        return TeamQuestion(MAINTAINER, command, _check_nothing_to_revert, ())
    try:
        diff = diff_of(tree, patched(tree, inverse(change.landed_diff)))
    except SpotConflictError:
        return TeamQuestion(MAINTAINER, command, _check_refusal, (4, None))
    pairs = [pair for spot, pair in diff.items() if spot.slot != NAME]
    lines = {line: n for pair in pairs for line, n in zip(pair, (-1, 1), strict=True) if line}
    return TeamQuestion(MAINTAINER, command, _check_revert, (lines, *change.landings))


def _check_refusal(outcome, trunk, code, named):
    if outcome.code != code:
        yield f"{_exit(outcome)}, not with {code}"
    elif named and trunk[named][:10] not in outcome.out:
        yield f"{_exit(outcome)}, and does not name {trunk[named]}"


def _check_nothing_to_revert(outcome, trunk):
    if outcome.code or outcome.changes:
        yield f"{_exit(outcome)} and {outcome.json.get('changes')}, but it is reverted already"


def _check_revert(outcome, trunk, lines, *landings):
    """`lines` has 1 for each that it adds and -1 for each that it removes."""
    if outcome.code or not outcome.changes:
        yield f"{_exit(outcome)}, and reverts nothing"
        return
    row, tally = outcome.changes[-1], Counter()
    for sign, line in re.findall(r"^([-+])(line\d+)$", row.get("diff") or "", re.MULTILINE):
        tally[line] += 1 if sign == "+" else -1
    if row["original"]["commit"] not in (commits := [trunk[position] for position in landings]):
        yield f"it takes {row['original']['commit']}, not {_either(commits)}"
    elif (changed := {line: n for line, n in tally.items() if n}) != lines:
        yield f"it changes {changed}, not {lines}"


def _ask_bot(record, change):
    has_landed = change.is_on_trunk and not change.has_changed_since_landing
    answer = change.pr, record.can_land(change), change.landings if has_landed else ()
    return TeamQuestion(MAINTAINER, f"@stackbot status on #{change.pr}", _check_bot, answer)


def _check_bot(reply, trunk, number, can_land, landings):
    ready, not_ready = "is ready to land", "is not ready"
    right = {True: [ready], False: [not_ready], None: [ready, not_ready]}[can_land]
    if landings:
        right = [f"has landed in {trunk[position]}" for position in landings]
    if not any(f"- #{number} {words}" in reply for words in right):
        yield f"says {' '.join(reply.split()[1:])!r}, but #{number} {_either(right)}"
