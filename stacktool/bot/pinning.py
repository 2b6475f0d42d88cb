"""A command is about the heads that were there when it was written.

A commit's dates are its author's to choose, so only GitHub's record of pushes can show that.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile

from stacktool.bot.errand import Answer, Errand, State
from stacktool.gate.inspection import Case, Inspection
from stacktool.git import history, objects
from stacktool.git.merging import Merger
from stacktool.model.conversation import Push
from stacktool.model.landing_note import Preparation
from stacktool.model.markdown import code_span
from stacktool.model.words import listed
from stacktool.repo.arrivals import is_same_change


class UnpinnedError(Exception):
    """Its answer states the present heads, so that the same command again can be proved."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.text)
        self.answer = answer


def head_as_seen(errand: Errand) -> str:
    """For a command that concerns one commit and no other, however alike."""
    pull = errand.pull
    witness = _Witness(errand, {pull.number: pull.head_oid})
    if witness.head_at_command(pull.number) != pull.head_oid:
        raise witness.moved(pull.number)
    return pull.head_oid


def agreed_heads(
    errand: Errand, inspection: Inspection, cases: Sequence[Case], named: Mapping[int, str]
) -> dict[int, str]:
    """The heads that the asker agreed to. Only the bot's own rebase may have moved them since.

    `named` has them all, if they have been settled before.
    """
    witness = _Witness(errand, {case.number: case.proposal.head.oid for case in cases})
    if errand.post.is_before_retarget:
        raise witness.stop(f"The base of #{errand.pull.number} was changed after this command.")
    trunk, last = inspection.trunk.name, errand.last_answer
    if last and last.trunk not in (
        None,
        trunk,
    ):  # A stacked PR names it in text that can be edited.
        raise witness.stop(f"#{errand.pull.number} is now for {code_span(trunk)}.")
    if named and (joined := [f"#{case.number}" for case in cases if case.number not in named]):
        raise witness.stop(f"The stack has gained {listed(joined)} since this command.")
    agreed = dict(named) or {case.number: witness.head_at_command(case.number) for case in cases}
    for case in cases:
        then = agreed[case.number]
        if then != case.proposal.head.oid and not (
            witness.is_moved_by_bot(case, then)
            and _is_mere_rebase(errand, inspection, case, then, agreed.values())
        ):
            raise witness.moved(case.number, then)
    return agreed


def check_remembered(errand: Errand, cases: Sequence[Case], heads: Mapping[int, str]) -> None:
    """Any writer can edit the reply that keeps these, so GitHub's record has the last word."""
    witness = _Witness(errand, {case.number: case.proposal.head.oid for case in cases})
    for case in cases:
        if witness.proved_head(case.number) not in (None, heads[case.number]):
            raise witness.moved(case.number)


class _Witness:
    def __init__(self, errand: Errand, heads: Mapping[int, str]) -> None:
        self._errand = errand
        self._heads = heads
        self._pushes: dict[int, list[Push]] = {}

    def head_at_command(self, number: int) -> str:
        if head := self.proved_head(number):
            return head
        raise self.stop(
            f"I cannot tell from GitHub's record whether #{number} was last pushed to before "
            "this command or after it.",
            State.REFUSED,
        )

    def proved_head(self, number: int) -> str | None:
        errand, head = self._errand, self._heads[number]
        written, stated = errand.post.written, errand.stated_heads.get(number)
        if number == errand.pull.number and errand.post.reviewed_head:
            return errand.post.reviewed_head
        if not (pushes := self._pushes_to(number)) and stated == head:
            return head
        for push in pushes:
            if push.time < written or (push.time == written and push.head == stated):
                return push.head
            if not self._is_bots(push):
                if push.time > written:
                    raise self.moved(number)
                break
        return None

    def is_moved_by_bot(self, case: Case, old: str) -> bool:
        if not (pushes := self._pushes_to(case.number)):
            return Preparation.of(case.proposal.head.message) is not None
        return all(map(self._is_bots, takewhile(lambda push: push.head != old, pushes)))

    def moved(self, number: int, old: str | None = None) -> UnpinnedError:
        pushes = takewhile(lambda push: push.head != old, self._pushes_to(number))
        later = (push for push in pushes if push.time >= self._errand.post.written)
        who = listed(dict.fromkeys(code_span(push.actor) for push in later if push.actor))
        return self.stop(f"{who or 'Someone'} pushed to #{number} after this command.")

    def stop(self, why: str, state: State = State.CANCELLED) -> UnpinnedError:
        heads = "\n".join(
            f"- #{number} at {oid}" for number, oid in reversed([*self._heads.items()])
        )
        verdict = "So it is cancelled." if state is State.CANCELLED else "So I have done nothing."
        text = f"{why} {verdict} If this is what you mean, ask again:\n\n{heads}"
        return UnpinnedError(Answer(text, state, heads=self._heads))

    def _is_bots(self, push: Push) -> bool:
        return push.actor == self._errand.repository.viewer

    def _pushes_to(self, number: int) -> list[Push]:
        """A record that does not end at the present head lags, and shows nothing."""
        if number not in self._pushes:
            errand = self._errand
            pushes = errand.station.github.conversations.pushes(errand.repository.id, number)
            is_current = pushes and pushes[0].head == self._heads[number]
            self._pushes[number] = pushes if is_current else []
        return self._pushes[number]


def _is_mere_rebase(
    errand: Errand, inspection: Inspection, case: Case, old: str, old_heads: Collection[str]
) -> bool:
    """Any workflow can push as github-actions[bot], so the pusher's name is not enough."""
    context, proposal = errand.context, case.proposal
    if proposal.trees is None or not objects.present(context.clone, [old]):
        return False

    def starts() -> Iterator[str | None]:
        base = proposal.branches.base if proposal.branches else None
        for tip in filter(
            None, [base.oid if base else None, proposal.base_tip, inspection.trunk.tip]
        ):
            yield history.merge_base(context.clone, tip, old)
        # A direct PR stood on the head below it.
        yield from (objects.present(context.clone, old_heads) - {old}) if proposal.is_direct else ()

    with Merger(context.clone, inspection.trunk.tip) as merger:
        for start in filter(None, starts()):
            commits = objects.read_commits(context.clone, [start, old])
            then = commits[start].tree, commits[old].tree
            if is_same_change(context, merger, then, proposal.trees):
                return True
    return False
