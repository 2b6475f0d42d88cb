"""Which local and Slurm jobs are isolated, and which may not run where they cannot be."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from stacktool.changes.policy import usable_trunk_config
from stacktool.ci.executors.isolation import Isolation, Mount, NoIsolation, find_bubblewrap
from stacktool.ci.executors.settings import ExecutorSettings
from stacktool.ci.executors.spec import JobSpec
from stacktool.ci.select.job_keys import LaneJob
from stacktool.ci.select.test_plan import TestPlan
from stacktool.ci.select.tested_tree import TestedTree
from stacktool.ci.select.trust import TestedCode
from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError
from stacktool.model.words import listed


class IsolationPolicy:
    """Decides for each job of one command. It looks nothing up until a job is due."""

    def __init__(self, context: Context, settings: ExecutorSettings) -> None:
        self._context = context
        self._settings = settings
        self._mounts = tuple(map(Mount.parse, settings.mounts))
        self._isolates_all = settings.run_as is not None  # as only the bot does
        self._known: tuple[TestedCode, set[str]] | None = None
        self.use_plan(None)

    def use_plan(self, test_plan: TestPlan | None, merged: Sequence[TestedTree] = ()) -> None:
        """None is for HEAD under the checkout's own lanes. For `merged`, see `TestedCode`."""
        self._test_plan = test_plan
        self._merged = merged
        self._code: TestedCode | None = None

    def applied_to(self, job: JobSpec) -> JobSpec:
        is_foreign = self._isolates_all or self._foreign_commits(job.commit)
        if not (is_foreign or (not job.network and isinstance(self._bubblewrap, str))):
            return job
        # Should the job have slipped past `forbids`, it fails to start.
        program = self._bubblewrap if isinstance(self._bubblewrap, str) else "false"
        isolation = Isolation(program, self._mounts, self._private_folders(), job.network)
        return replace(job, isolation=isolation, allowed_names=self._allowed_names(job))

    def forbids(self, job: LaneJob) -> bool:
        is_foreign = self._isolates_all or self._foreign_commits(job.version.commit)
        return bool(is_foreign) and isinstance(self._bubblewrap, NoIsolation)

    def check(self, jobs: Iterable[LaneJob]) -> None:
        if refusal := self.refusal(jobs):
            raise refusal

    def refusal(self, jobs: Iterable[LaneJob]) -> RefusedError | None:
        """Why some of these jobs may not run here, if any."""
        if not (forbidden := list(filter(self.forbids, jobs))):
            return None
        missing = self._bubblewrap
        assert isinstance(missing, NoIsolation)
        lanes = listed(dict.fromkeys(job.lane.name for job in forbidden), 5)
        if self._isolates_all:
            return RefusedError(f"{lanes} cannot be isolated: {missing.reason}.", missing.cure)
        commits = {c: None for job in forbidden for c in self._foreign_commits(job.version.commit)}
        options = " ".join(f"--trust {commit}" for commit in commits)
        return RefusedError(
            f"{lanes} would run code that was not written in this clone "
            f"({listed(dict.fromkeys(map(self._name, commits)), 5)}), and cannot be isolated: "
            f"{missing.reason}.",
            f"{missing.cure} Or read that code, and let it run as you: add `{options}` to "
            "`stacktool ci run`, `ci trigger`, `ci rerun` or `land`.",
        )

    @cached_property
    def _bubblewrap(self) -> str | NoIsolation:
        return _find_bubblewrap(self._settings, self._context.clone.runner.env)

    def _origins(self) -> tuple[TestedCode, set[str]]:
        """The tested code, and those of its commits that are the user's own."""
        context, settings = self._context, self._settings
        if self._code is None:
            self._code = (
                TestedCode.of_plan(context, self._test_plan, settings.base, self._merged)
                if self._test_plan
                else TestedCode.of_head(context, context.clone.head().oid)
            )
        if self._known is None or self._known[0] != self._code:
            self._known = self._code, self._code.own(context, settings.trusted)
        return self._known

    def _foreign_commits(self, commit: str) -> list[str]:
        """Those with other people's code that a job at this commit would run."""
        code, own = self._origins()
        sources = (*code.sources.get(commit, (commit,)), code.lanes_from)
        return [each for each in dict.fromkeys(sources) if each not in own]

    def _allowed_names(self, job: JobSpec) -> tuple[str, ...] | None:
        """A lane that someone else has written cannot declare its way to the user's variables."""
        if self._isolates_all:
            return job.allowed_names
        code, own = self._origins()
        if code.lanes_from in own:
            return job.allowed_names
        configs = (usable_trunk_config(self._context.clone, trunk)[0] for trunk in code.trunks)
        declared = {name for c in configs for lane in c.lanes.values() for name in lane.env}
        given = declared.union(self._settings.forced_names)
        return tuple(name for name in job.allowed_names or () if name in given)

    def _private_folders(self) -> tuple[Path, ...]:
        clone = self._context.clone
        slurm = (clone.settings.get(f"stacktool.{key}") for key in ("slurmdir", "slurmjobdir"))
        named = (clone.runner.env.get("HOME"), clone.runner.env.get("XDG_RUNTIME_DIR"), "~", *slurm)
        folders = (Path(os.path.expanduser(each)) for each in named if each)  # noqa: PTH111
        main_worktree = clone.common_dir.parent if clone.common_dir.name == ".git" else None
        return (*folders, clone.common_dir, *filter(None, [clone.worktree, main_worktree]))

    def _name(self, commit: str) -> str:
        subjects = (*self._merged, *(self._test_plan.subjects if self._test_plan else ()))
        return next((s.name for s in subjects if s.version.commit == commit), commit[:10])


def check_can_isolate(settings: ExecutorSettings, env: Mapping[str, str]) -> None:
    """For the bot, which isolates every job."""
    for mount in settings.mounts:
        Mount.parse(mount)
    if isinstance(found := _find_bubblewrap(settings, env), NoIsolation):
        raise ConfigError(f"Lanes cannot be isolated here: {found.reason}.", found.cure)


def _find_bubblewrap(settings: ExecutorSettings, env: Mapping[str, str]) -> str | NoIsolation:
    account = settings.account(env)
    return find_bubblewrap(env, account.command() if account else ())
