"""The build hook, as the bot calls it. Each function returns one line for each deed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from stacktool.bot.pending_lands import start_wished
from stacktool.bot.repository import BotRepository
from stacktool.changes.policy import trunk_config
from stacktool.changes.trunk import find_trunk
from stacktool.ci import polling, trunk_pushes
from stacktool.ci.executors.actions import still_going
from stacktool.ci.executors.machine import Offer
from stacktool.ci.records import JobLease, Purpose
from stacktool.ci.results import read_claims
from stacktool.ci.test_plan import TestTarget, choose_pulls, read_test_plan
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError, RemoteError
from stacktool.github.actions import DispatchRefusedError
from stacktool.github.statuses import Statuses
from stacktool.model.patterns import OID
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.settings.lanes import LOCAL

_MOST_MISSED_COMMITS = 10  # After more, the next push makes up for them.
_SECONDS_OF_A_CATCH_UP = 3 * 86400


def tend_pulls(bot_repo: BotRepository, numbers: Collection[int]) -> list[str]:
    hook = _Hook(bot_repo, bot_repo.setup.remote_offer)
    return hook.run(hook.pulls(numbers), with_wishes=True)


def tend_trunk(bot_repo: BotRepository, branch: str, old_tip: str | None = None) -> list[str]:
    """Does nothing for a branch that is no trunk."""
    hook = _Hook(bot_repo, bot_repo.setup.remote_offer)
    return hook.run((), hook.pushed(branch, old_tip))


def tend_running(bot_repo: BotRepository) -> list[str]:
    """What has a claim, and what may have been waiting for one to end."""
    local = [name.lower() for name, lane in bot_repo.config.lanes.items() if lane.executor == LOCAL]
    hook = _Hook(bot_repo, bot_repo.setup.remote_offer, local)
    hook.leave_what_is_quiet()
    return hook.run([*hook.claimants(), *hook.waiting()], hook.waiting_commits())


def tend_all(bot_repo: BotRepository) -> list[str]:
    """What has a claim or waits for a lane, PRs updated lately, and a push that was missed."""
    hook = _Hook(bot_repo, bot_repo.setup.remote_offer)
    since = bot_repo.clock.now() - _SECONDS_OF_A_CATCH_UP
    updated = [pull for pull in hook.recent if pull.updated.timestamp() > since]
    pulls = [*hook.claimants(), *hook.waiting(), *updated]
    return hook.run(pulls, [*hook.missed(), *hook.waiting_commits()])


def tend_local(bot_repo: BotRepository, numbers: Collection[int], branch: str | None) -> list[str]:
    """Runs the local lanes that are pending, also on those PRs and that branch, to their end."""
    remote = [
        name.lower() for name, lane in bot_repo.config.lanes.items() if lane.executor != LOCAL
    ]
    hook = _Hook(bot_repo, bot_repo.setup.offer, remote)
    return hook.run(hook.waiting(hook.pulls(numbers)), hook.waiting_commits(branch))


def being_retested(bot_repo: BotRepository) -> set[int]:
    """The hook does not collect these PRs' retests, since only their landing knows the tree."""
    if not any(lane.retests_on_land for lane in bot_repo.config.lanes.values()):
        return set()
    claims = read_claims(bot_repo.github, bot_repo.repo)
    return polling.claimants([claim for claim in claims if claim.purpose is Purpose.LANDING])


class _Hook:
    """It asks for the clone only once there is something to test."""

    def __init__(
        self, bot_repo: BotRepository, offer: Offer, ignored: Collection[str] = ()
    ) -> None:
        """It is no reason to look that one of the `ignored` lanes is pending."""
        self._ignored = ignored
        self._bot_repo = bot_repo
        self._options = TriggerOptions(offer)
        self._github = bot_repo.github
        self._loader = bot_repo.github.loader(bot_repo.repo)
        self._repo = bot_repo.repo
        self._wakes_dormant = True
        self._quiet: list[JobLease] = []

    def leave_what_is_quiet(self) -> None:
        """Most workflow runs that end are no lane's, and GITHUB_TOKEN has few requests to spend."""
        self._wakes_dormant = False
        heads = {pull.number: pull.head_oid for pull in self.recent}
        current = [c for c in self._claims if c.pr is None or heads.get(c.pr) == c.commit]
        going = still_going(
            self._github.actions, self._repo.host, current, self._bot_repo.clock.now()
        )
        if all(claim.ticket in going for claim in self._claims):
            self._quiet, self._claims = self._claims, []

    def run(
        self,
        pulls: Sequence[PullRequest],
        commits: Iterable[TestTarget] = (),
        *,
        with_wishes: bool = False,
    ) -> list[str]:
        choices = choose_pulls(self._context, self._loader, pulls) if pulls else []
        deeds: list[str] = []
        failures = []
        for choice in dict.fromkeys([*choices, *commits]):
            try:
                test_plan = read_test_plan(self._context, choice)
                report = trigger(self._context, test_plan, self._options)
                deeds += report.done
                if with_wishes:
                    deeds += start_wished(
                        self._bot_repo,
                        self._context,
                        test_plan.trunk.name,
                        report.rows,
                        self._options,
                    )
            except (ConfigError, RefusedError, DispatchRefusedError) as error:
                # Trying again would not help, and must not hold up the bot's other work.
                deeds.append(f"leave the lanes of {choice.trunk}: {error.message}")
            except RemoteError as error:
                failures.append(error)
        for failure in failures:
            raise failure
        return deeds

    def pulls(self, numbers: Collection[int]) -> list[PullRequest]:
        return self._github.pulls(self._repo, sorted(numbers)) if numbers else []

    @cached_property
    def recent(self) -> list[PullRequest]:
        return polling.recent_pulls(self._github, self._repo)

    def claimants(self) -> list[PullRequest]:
        return polling.with_their_stacks(self._github, self._repo, polling.claimants(self._claims))

    def waiting(self, also: Sequence[PullRequest] = ()) -> list[PullRequest]:
        pulls = [pull for pull in (*self.recent, *also) if pull.is_open]
        found = self._github.standings(self._repo, {pull.number: pull.head_oid for pull in pulls})
        return [p for p in pulls if self._awaits_a_lane(p.head_oid, found[p.number].statuses)]

    def pushed(self, branch: str, old_tip: str | None = None) -> list[TestTarget]:
        self._loader.ask(branches=[branch])
        if not (self._loader.tips[branch] and self._is_trunk(branch)):
            return []
        trunk = find_trunk(self._context, branch, self._loader)
        try:
            if not trunk_config(self._context.clone, trunk).has_lanes:
                return []
        except ConfigError:  # Its PRs' blockers say so.
            return []
        trunk_pushes.mark_tip(self._context, self._repo, trunk, old_tip)
        choice = trunk_pushes.choose_commit(self._context, self._repo, trunk, trunk.tip)
        return [choice] if choice else []

    def missed(self) -> list[TestTarget]:
        """What was pushed before the bot first saw a push is not its business."""
        trunk = find_trunk(self._context, None, self._loader)
        last = trunk_pushes.last_marked(self._context, self._repo, trunk, _MOST_MISSED_COMMITS)
        return self.pushed(trunk.name) if last else []

    def waiting_commits(self, branch: str | None = None) -> Iterator[TestTarget]:
        """The trunks' commits that have a claim, and their latest tips where a lane is pending."""
        claimed = {c.commit for c in self._claims if c.pr is None and OID.fullmatch(c.commit)}
        pushed = [branch] if branch and self._is_trunk(branch) else []
        names = list(dict.fromkeys([*self._trunks, *pushed]))
        self._loader.ask(branches=names)
        for name in names:
            if (tip := self._loader.tips[name]) is None:
                continue
            tips = trunk_pushes.marked_tips(self._github, self._repo, tip)
            waiting = {oid for oid, found in tips if self._awaits_a_lane(oid, found)}
            for oid in sorted(claimed | waiting):
                trunk = find_trunk(self._context, name, self._loader)
                if choice := trunk_pushes.choose_commit(self._context, self._repo, trunk, oid):
                    claimed.discard(oid)
                    yield choice

    def _awaits_a_lane(self, commit: str, statuses: Statuses) -> bool:
        quiet = (claim.lane.lower() for claim in self._quiet if claim.commit == commit)
        pending = polling.pending_lanes(statuses, dormant=self._wakes_dormant)
        return bool(pending.difference(self._ignored, quiet))

    def _is_trunk(self, branch: str) -> bool:
        if branch == self._loader.repository.default_branch:
            return True
        using = self._github.open_pulls_using(self._repo, [branch])[branch]
        if any(pull.base != branch for pull in using):  # It is tested as that PR's head.
            return False
        return bool(using) or branch in self._trunks

    @cached_property
    def _trunks(self) -> list[str]:
        heads = {pull.head for pull in self.recent if not pull.from_fork}
        named = (name for name in map(polling.trunk_named_by, self.recent) if name not in heads)
        return list(dict.fromkeys(filter(None, [self._loader.repository.default_branch, *named])))

    @cached_property
    def _claims(self) -> list[JobLease]:
        return read_claims(self._github, self._repo)

    @cached_property
    def _context(self) -> Context:
        return self._bot_repo.context()
