"""Records on GitHub, under refs that no clone fetches unasked.

Any writer can push such a ref, and a commit can name any author. What GitHub does attest is who
posted a status, so a record is vouched for by a status on its commit.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic

from stacktool.ci.records import (
    JobLease,
    JobResult,
    Purpose,
    Record,
    Suspension,
    as_message,
    from_message,
)
from stacktool.context import Context
from stacktool.git import objects, trees
from stacktool.git.runner import Runner
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.github.client import GitHub
from stacktool.github.statuses import CommitStatus, Tip
from stacktool.model.remote import RepoId
from stacktool.model.settings.lanes import ACTIONS, CiPolicy

_FOLDERS: Mapping[type, str] = {
    JobResult: "refs/stacktool/ci/results/",
    JobLease: "refs/stacktool/ci/claims/",
    Suspension: "refs/stacktool/ci/suspensions/",
}
_VOUCHER = CommitStatus("stacktool-ci/record", "success", "v1")
# A build machine often has no git identity, and a record's author means nothing.
_IDENTITY = {"GIT_COMMITTER_NAME": "stacktool", "GIT_COMMITTER_EMAIL": "stacktool@invalid"}
# No branch holds the commit that is about to land, and a runner has to fetch it.
_NEEDS_ITS_COMMIT = (Purpose.LANDING, ACTIONS)


@dataclass(frozen=True)
class StoredResult(Generic[Record]):
    oid: str
    record: Record | None  # None if it is malformed
    voucher: str | None  # the account that vouched for it
    counts: bool

    @property
    def trusted(self) -> Record | None:
        return self.record if self.counts else None


@dataclass(frozen=True)
class ResultRecords:
    """The results and claims that were asked for, and the lanes' suspensions, each by name."""

    results: Mapping[str, StoredResult[JobResult]]
    claims: Mapping[str, StoredResult[JobLease]]
    suspensions: Mapping[str, StoredResult[Suspension]]


@dataclass(frozen=True)
class Write:
    """Puts a record, or None, in place of the commit `old`. It fails if that has been replaced."""

    kind: type
    name: str
    old: str | None
    record: JobResult | JobLease | Suspension | None


class ResultStore:
    def __init__(self, context: Context, repo: RepoId, policy: CiPolicy) -> None:
        self._context = context
        self._repo = repo
        self._policy = policy

    def read(self, keys: Collection[str], *, all_claims: bool = False) -> ResultRecords:
        github = self._context.github
        refs = [_FOLDERS[kind] + key for key in keys for kind in (JobResult, JobLease)]
        refs += [_FOLDERS[Suspension] + lane for lane in self._policy.lanes]
        refs += github.refs_under(self._repo, _FOLDERS[JobLease]) if all_claims else []
        tips = github.tips(self._repo, dict.fromkeys(refs))
        return ResultRecords(
            self._shelf(JobResult, tips), self._shelf(JobLease, tips), self._shelf(Suspension, tips)
        )

    def write(self, *groups: Sequence[Write]) -> dict[str, str]:
        """In one push. Returns the new commits by name."""
        writes = [write for group in groups for write in group]
        if not writes:
            return {}
        made = {(w.kind, w.name): self._commit(w.record) for w in writes if w.record}
        self._writer.flush()
        self._context.transport.push(
            [
                [RefUpdate(w.name, w.old, made.get((w.kind, w.name)), _FOLDERS[w.kind]) for w in g]
                for g in groups
            ]
        )
        vouched = [made[w.kind, w.name] for w in writes if self._needs_voucher(w.record)]
        self._context.github.post_statuses(self._repo, [(oid, _VOUCHER) for oid in vouched])
        return {name: oid for (_, name), oid in made.items()}

    def _needs_voucher(self, record: JobResult | JobLease | Suspension | None) -> bool:
        if isinstance(record, JobLease):  # Until it names a run it is only a lock.
            return bool(self._policy.reporters and record.handle)
        return isinstance(record, Suspension) or bool(record and self._policy.reporters)

    def _shelf(
        self, kind: type[Record], tips: Mapping[str, Tip]
    ) -> dict[str, StoredResult[Record]]:
        shelf: dict[str, StoredResult[Record]] = {}
        counts = self._may_suspend if kind is Suspension else self._policy.trusts
        for ref, tip in tips.items():
            if (name := ref.removeprefix(_FOLDERS[kind])) != ref:
                posted = tip.statuses.get(_VOUCHER.context)
                voucher = posted.creator if posted else None
                record = from_message(kind, name, tip.message)
                shelf[name] = StoredResult(tip.oid, record, voucher, counts(voucher))
        return shelf

    def _may_suspend(self, login: str | None) -> bool:
        return login is not None and may_suspend(self._context, self._repo, self._policy, login)

    @cached_property
    def _writer(self) -> CommitWriter:
        clone = self._context.clone
        if not clone.is_enabled("commit.gpgsign"):
            runner = Runner(clone.runner.directory, {**clone.runner.env, **_IDENTITY})
            clone = replace(clone, runner=runner)
        return CommitWriter(clone)

    @cached_property
    def _empty_tree(self) -> str:
        return trees.empty_tree(self._context.clone)

    def _commit(self, record: JobResult | JobLease | Suspension) -> str:
        parents: tuple[str, ...] = ()
        if isinstance(record, JobLease) and (record.purpose, record.executor) == _NEEDS_ITS_COMMIT:
            parents = tuple(objects.present(self._context.clone, [record.commit]))
        return self._writer.create(self._empty_tree, parents, as_message(record)).oid


def read_claims(github: GitHub, repo: RepoId) -> list[JobLease]:
    """All of them, whoever vouches for them."""
    tips = github.tips(repo, github.refs_under(repo, _FOLDERS[JobLease])).items()
    claims = (
        from_message(JobLease, ref.removeprefix(_FOLDERS[JobLease]), t.message) for ref, t in tips
    )
    return list(filter(None, claims))


def may_suspend(context: Context, repo: RepoId, policy: CiPolicy, login: str) -> bool:
    """A suspension lets changes through, so it takes no less trust than a result does."""
    return policy.trusts(login) or context.github.rest.permission(repo, login) == "admin"
