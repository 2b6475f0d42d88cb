"""The build hook, as the bot calls it. Each function returns one line for each deed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from stacktool.bot.station import Station
from stacktool.bot.wished_lanes import start_wished
from stacktool.ci import tending, trunk_pushes
from stacktool.ci.machine import Offer
from stacktool.ci.on_actions import still_going
from stacktool.ci.records import Claim, Purpose
from stacktool.ci.scenes import Choice, choose_pulls, read_scene
from stacktool.ci.store import read_claims
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.errors import ConfigError, RefusedError, RemoteError
from stacktool.github.actions import DispatchRefusedError
from stacktool.github.statuses import Statuses
from stacktool.model.lanes import LOCAL
from stacktool.model.patterns import OID
from stacktool.model.pull import PullRequest
from stacktool.repo.context import Context
from stacktool.repo.policy import trunk_config
from stacktool.repo.trunks import find_trunk

_MOST_MISSED_COMMITS = 10  # After more, the next push makes up for them.
_SECONDS_OF_A_CATCH_UP = 3 * 86400


def tend_pulls(station: Station, numbers: Collection[int]) -> list[str]:
    hook = _Hook(station, station.setup.remote_offer)
    return hook.run(hook.pulls(numbers), with_wishes=True)


def tend_trunk(station: Station, branch: str, old_tip: str | None = None) -> list[str]:
    """Does nothing for a branch that is no trunk."""
    hook = _Hook(station, station.setup.remote_offer)
    return hook.run((), hook.pushed(branch, old_tip))


def tend_running(station: Station) -> list[str]:
    """What has a claim, and what may have been waiting for one to end."""
    local = [name.lower() for name, lane in station.config.lanes.items() if lane.executor == LOCAL]
    hook = _Hook(station, station.setup.remote_offer, local)
    hook.leave_what_is_quiet()
    return hook.run([*hook.claimants(), *hook.waiting()], hook.waiting_commits())


def tend_all(station: Station) -> list[str]:
    """What has a claim or waits for a lane, PRs updated lately, and a push that was missed."""
    hook = _Hook(station, station.setup.remote_offer)
    since = station.clock.now() - _SECONDS_OF_A_CATCH_UP
    updated = [pull for pull in hook.recent if pull.updated.timestamp() > since]
    pulls = [*hook.claimants(), *hook.waiting(), *updated]
    return hook.run(pulls, [*hook.missed(), *hook.waiting_commits()])


def tend_local(station: Station, numbers: Collection[int], branch: str | None) -> list[str]:
    """Runs the local lanes that are pending, also on those PRs and that branch, to their end."""
    remote = [name.lower() for name, lane in station.config.lanes.items() if lane.executor != LOCAL]
    hook = _Hook(station, station.setup.offer, remote)
    return hook.run(hook.waiting(hook.pulls(numbers)), hook.waiting_commits(branch))


def being_retested(station: Station) -> set[int]:
    """The hook does not collect these PRs' retests, since only their landing knows the tree."""
    if not any(lane.retests_on_land for lane in station.config.lanes.values()):
        return set()
    claims = read_claims(station.github, station.repo)
    return tending.claimants([claim for claim in claims if claim.purpose is Purpose.LANDING])


class _Hook:
    """It asks for the clone only once there is something to test."""

    def __init__(self, station: Station, offer: Offer, ignored: Collection[str] = ()) -> None:
        """It is no reason to look that one of the `ignored` lanes is pending."""
        self._ignored = ignored
        self._station = station
        self._options = TriggerOptions(offer)
        self._github = station.github
        self._survey = station.github.survey(station.repo)
        self._repo = station.repo
        self._wakes_dormant = True
        self._quiet: list[Claim] = []

    def leave_what_is_quiet(self) -> None:
        """Most workflow runs that end are no lane's, and GITHUB_TOKEN has few requests to spend."""
        self._wakes_dormant = False
        heads = {pull.number: pull.head_oid for pull in self.recent}
        current = [c for c in self._claims if c.pr is None or heads.get(c.pr) == c.commit]
        going = still_going(
            self._github.actions, self._repo.host, current, self._station.clock.now()
        )
        if all(claim.ticket in going for claim in self._claims):
            self._quiet, self._claims = self._claims, []

    def run(
        self,
        pulls: Sequence[PullRequest],
        commits: Iterable[Choice] = (),
        *,
        with_wishes: bool = False,
    ) -> list[str]:
        choices = choose_pulls(self._context, self._survey, pulls) if pulls else []
        deeds: list[str] = []
        failures = []
        for choice in dict.fromkeys([*choices, *commits]):
            try:
                scene = read_scene(self._context, choice)
                report = trigger(self._context, scene, self._options)
                deeds += report.done
                if with_wishes:
                    deeds += start_wished(
                        self._station, self._context, scene.trunk.name, report.rows, self._options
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
        return tending.recent_pulls(self._github, self._repo)

    def claimants(self) -> list[PullRequest]:
        return tending.with_their_stacks(self._github, self._repo, tending.claimants(self._claims))

    def waiting(self, also: Sequence[PullRequest] = ()) -> list[PullRequest]:
        pulls = [pull for pull in (*self.recent, *also) if pull.is_open]
        found = self._github.standings(self._repo, {pull.number: pull.head_oid for pull in pulls})
        return [p for p in pulls if self._awaits_a_lane(p.head_oid, found[p.number].statuses)]

    def pushed(self, branch: str, old_tip: str | None = None) -> list[Choice]:
        self._survey.ask(branches=[branch])
        if not (self._survey.tips[branch] and self._is_trunk(branch)):
            return []
        trunk = find_trunk(self._context, branch, self._survey)
        try:
            if not trunk_config(self._context.clone, trunk).has_lanes:
                return []
        except ConfigError:  # Its PRs' blockers say so.
            return []
        trunk_pushes.mark_tip(self._context, self._repo, trunk, old_tip)
        choice = trunk_pushes.choose_commit(self._context, self._repo, trunk, trunk.tip)
        return [choice] if choice else []

    def missed(self) -> list[Choice]:
        """What was pushed before the bot first saw a push is not its business."""
        trunk = find_trunk(self._context, None, self._survey)
        last = trunk_pushes.last_marked(self._context, self._repo, trunk, _MOST_MISSED_COMMITS)
        return self.pushed(trunk.name) if last else []

    def waiting_commits(self, branch: str | None = None) -> Iterator[Choice]:
        """The trunks' commits that have a claim, and their latest tips where a lane is pending."""
        claimed = {c.commit for c in self._claims if c.pr is None and OID.fullmatch(c.commit)}
        pushed = [branch] if branch and self._is_trunk(branch) else []
        names = list(dict.fromkeys([*self._trunks, *pushed]))
        self._survey.ask(branches=names)
        for name in names:
            if (tip := self._survey.tips[name]) is None:
                continue
            tips = trunk_pushes.marked_tips(self._github, self._repo, tip)
            waiting = {oid for oid, found in tips if self._awaits_a_lane(oid, found)}
            for oid in sorted(claimed | waiting):
                trunk = find_trunk(self._context, name, self._survey)
                if choice := trunk_pushes.choose_commit(self._context, self._repo, trunk, oid):
                    claimed.discard(oid)
                    yield choice

    def _awaits_a_lane(self, commit: str, statuses: Statuses) -> bool:
        quiet = (claim.lane.lower() for claim in self._quiet if claim.commit == commit)
        pending = tending.pending_lanes(statuses, dormant=self._wakes_dormant)
        return bool(pending.difference(self._ignored, quiet))

    def _is_trunk(self, branch: str) -> bool:
        if branch == self._survey.repository.default_branch:
            return True
        using = self._github.open_pulls_using(self._repo, [branch])[branch]
        if any(pull.base != branch for pull in using):  # It is tested as that PR's head.
            return False
        return bool(using) or branch in self._trunks

    @cached_property
    def _trunks(self) -> list[str]:
        heads = {pull.head for pull in self.recent if not pull.from_fork}
        named = (name for name in map(tending.trunk_named_by, self.recent) if name not in heads)
        return list(dict.fromkeys(filter(None, [self._survey.repository.default_branch, *named])))

    @cached_property
    def _claims(self) -> list[Claim]:
        return read_claims(self._github, self._repo)

    @cached_property
    def _context(self) -> Context:
        return self._station.context()
