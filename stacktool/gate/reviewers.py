"""Whose approval a change needs: how many people, the path rules' approvers, and code owners."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from stacktool.changes import policy
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.gate.approvals import Approval, ReviewState
from stacktool.gate.blockers import Blocker, Cause
from stacktool.model.pulls.code_owners import CodeOwners
from stacktool.model.pulls.pull import Feedback, Repository
from stacktool.model.pulls.trunk_rules import TrunkRules
from stacktool.model.settings.config import Config, PathRule
from stacktool.model.words import counted, listed


class Reviewers:
    """Works out which approvals a change still lacks."""

    def __init__(
        self,
        context: Context,
        repository: Repository,
        trunk: Trunk,
        config: Config,
        rules: TrunkRules,
    ) -> None:
        self._context = context
        self._repo = repository.id
        self._trunk = trunk
        self._config = config
        self._rules = rules
        self._keeps_stale = config.keep_stale_approvals and not rules.dismisses_stale
        self._wants_owners = config.code_owners or rules.code_owners

    @property
    def minds_paths(self) -> bool:
        return self._wants_owners or bool(self._config.path_rules)

    def rules_for(self, paths: Sequence[str]) -> dict[PathRule, list[str]]:
        """The path rules that apply, each with its files."""
        found = {rule: list(filter(rule.paths.matches, paths)) for rule in self._config.path_rules}
        return {rule: files for rule, files in found.items() if files}

    def counted_approvals(self, review_state: ReviewState) -> list[Approval]:
        """Someone whom a rule names counts for that rule, even without write access."""
        named = {name.lower() for rule in self._config.path_rules for name in rule.approvers}
        return [
            approval
            for approval in review_state.approvals
            if approval.counts(self._keeps_stale)
            and (approval.by_writer or approval.login.lower() in named)
        ]

    def blockers(
        self, review_state: ReviewState, feedback: Feedback, paths: Sequence[str]
    ) -> Iterator[Blocker]:
        approvals = self.counted_approvals(review_state)
        writers = [approval.login for approval in approvals if approval.by_writer]
        requests = [*self._count(len(writers))]
        for rule, files in self.rules_for(paths).items():
            if rule.approvers and not self._includes(rule.approvers, [a.login for a in approvals]):
                who = listed(rule.approvers, joint="or")
                requests.append(f"needs approval from {who} for {listed(files)} (rule {rule.name})")
        requests += self._owners(writers, paths) if self._wants_owners else []
        for place, words in enumerate(requests):
            lapsed = [] if place else [*self._lapsed(review_state, feedback)]
            yield Blocker(Cause.APPROVAL, "; ".join([words, *lapsed]))

    def _count(self, given: int) -> Iterator[str]:
        if (missing := max(self._config.approvals, self._rules.approvals) - given) > 0:
            wanted = counted(missing, "more approval" if given else "approval")
            yield f"needs {wanted} from someone with write access"

    def _owners(self, writers: Collection[str], paths: Sequence[str]) -> Iterator[str]:
        files_of = defaultdict(list)
        for path in paths:
            files_of[self._code_owners.of(path)].append(path)
        for owners, files in files_of.items():
            if self._includes(owners, writers) or not (able := list(filter(self._can_own, owners))):
                continue
            words = (
                f"needs approval from the code owner {listed(able, joint='or')} for {listed(files)}"
            )
            is_hopeless = all("@" in owner for owner in able)
            yield words + "; CODEOWNERS must name a login or a team, not an address" * is_hopeless

    def _lapsed(self, review_state: ReviewState, feedback: Feedback) -> Iterator[str]:
        lost = [
            a for a in review_state.approvals if a.by_writer and not a.counts(self._keeps_stale)
        ]
        if stale := [approval for approval in lost if not approval.is_void]:
            rule = self._rules.dismisses_stale
            why = f"a rule of {self._trunk.name}" if rule else "land.stale_approvals"
            yield f"{what_changed(stale)} ({why})"
        if void := [approval.login for approval in lost if approval.is_void]:
            yield f"its base was forced or retargeted after {listed(void)} approved"
        if own := review_state.self_approved:
            yield f"{listed(own)} wrote this change or asked for it, and cannot approve it"
        if feedback.dismissed:
            yield f"the review by {listed(feedback.dismissed)} was dismissed"

    @cached_property
    def _code_owners(self) -> CodeOwners:
        return policy.code_owners(self._context.clone, self._trunk)

    def _can_own(self, owner: str) -> bool:
        """GitHub ignores an owner who lacks write access."""
        return "/" in owner or "@" in owner or self._context.github.can_write(self._repo, owner)

    def _includes(self, names: Collection[str], logins: Collection[str]) -> bool:
        if {name.lower() for name in names} & {login.lower() for login in logins}:
            return True
        teams = (name for name in names if "/" in name)
        return any(self._context.github.is_in_team(t, login) for t in teams for login in logins)


def what_changed(stale: Sequence[Approval]) -> str:
    files = listed(dict.fromkeys(path for approval in stale for path in approval.changed))
    words = f"the diff has changed since {listed(approval.login for approval in stale)} approved"
    return f"{words}, in {files}" if files else words
