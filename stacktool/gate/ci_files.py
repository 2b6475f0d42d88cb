"""The CI that the trunk's and a PR's own files set up, and which of it runs for the PR."""

import re
from collections.abc import Collection
from typing import NamedTuple

from stacktool.changes.remote_change import RemoteChange
from stacktool.git import diffs, objects, trees
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.github.checks import OUR_WORKFLOW
from stacktool.model import workflows
from stacktool.model.workflows import WorkflowTriggers

# The settings of CI services other than Actions. stacktool does not read their triggers.
_OTHER_CI = (".buildkite", ".circleci", ".cirrus.yml", "azure-pipelines.yml", "Jenkinsfile")
_SKIP_CI = re.compile(
    r"\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true$", re.MULTILINE
)
PUSH = "push"


class PullEvent(NamedTuple):
    """Something that starts workflows: a `PUSH` to the head branch, or a type of PR event."""

    action: str
    branch: str  # the one pushed to, or the PR's base at that time


class CiFiles:
    """Lists the folders in one git process, and opens a workflow only if it has not reported."""

    def __init__(self, clone: Clone, trunk_tip: str, heads: Collection[str]) -> None:
        self._clone = clone
        self._trunk_tip = trunk_tip
        commits, path = [trunk_tip, *heads], workflows.FOLDER.rstrip("/")
        names = [f"{trunk_tip}^{{tree}}", *(f"{commit}:{path}" for commit in commits)]
        root, *folders = objects.read_folders(clone, names)
        assert root
        self.trunk_tree = root.oid
        self._other_ci = [name for name in _OTHER_CI if name in root.entries]
        self._folders = {commit: f for commit, f in zip(commits, folders, strict=True) if f}
        self._parsed: dict[str, WorkflowTriggers] = {}
        self._paths: dict[TreePair, list[str]] = {}

    @property
    def has_workflows(self) -> bool:
        """Other than our own, which test nothing."""
        return any(map(self._files_at, self._folders))

    def other_ci_for(self, change: RemoteChange) -> list[str]:
        return [] if _skips_ci(change) else self._other_ci

    def workflows_for(
        self, change: RemoteChange, events: Collection[PullEvent], reported: Collection[str]
    ) -> list[str]:
        """The files that these events start, as the trunk or the head has them."""
        commits = (self._trunk_tip, change.head.oid) if events else ()
        files = [f for commit in commits for f in self._files_at(commit) if f[0] not in reported]
        self._parse({blob for _, blob in files}, commits)
        started = (
            name
            for name, blob in dict.fromkeys(files)
            if (workflow := self._parsed[blob]).name not in reported
            and not OUR_WORKFLOW.fullmatch(workflow.name)
            and any(self._starts(workflow, change, event) for event in events)
        )
        return sorted(set(started))

    def is_left_out_by_paths(self, change: RemoteChange, file: str) -> bool:
        """Whether the trunk's workflow has only path filters that this PR's files do not pass."""
        if (blob := dict(self._files_at(self._trunk_tip)).get(file)) is None:
            return False
        self._parse({blob}, ())
        return self._parsed[blob].leaves_out(self._changed(change.trees))

    def _files_at(self, commit: str) -> list[tuple[str, str]]:
        """Each with its blob."""
        entries = self._folders[commit].entries.items() if commit in self._folders else ()
        return [
            (name, blob)
            for name, blob in entries
            if workflows.is_workflow_file(name) and not OUR_WORKFLOW.fullmatch(name)
        ]

    def _parse(self, blobs: set[str], commits: Collection[str]) -> None:
        if len(unread := sorted(blobs - self._parsed.keys())) > 1:
            for folder in {self._folders[c].oid for c in commits if c in self._folders}:
                _prefetch(self._clone, folder)
        contents = objects.read_blobs(self._clone, unread)
        for blob, raw in zip(unread, contents, strict=True):
            self._parsed[blob] = workflows.parse(raw or b"")

    def _starts(self, workflow: WorkflowTriggers, change: RemoteChange, event: PullEvent) -> bool:
        if event.action == PUSH:
            if PUSH not in workflow.events or _skips_ci(change):
                return False
            return workflow.runs_for_branch(event.branch, self._changed(_last_push(change)))
        kinds = {"pull_request_target", *(() if _skips_ci(change) else ["pull_request"])}
        return any(
            workflow.runs_for_pull(kind, *event, self._changed(change.trees))
            for kind in kinds & workflow.events.keys()
        )

    def _changed(self, pair: TreePair | None) -> list[str]:
        if pair and pair not in self._paths:
            self._paths |= diffs.changed_paths(self._clone, [pair])
        return self._paths[pair] if pair else []


def _prefetch(clone: Clone, tree: str) -> None:
    """A partial clone fetches the files of a diff at once, but those that are read one by one."""
    clone.runner.run("diff-tree", "--shortstat", trees.empty_tree(clone), tree)


def _skips_ci(change: RemoteChange) -> bool:
    return _SKIP_CI.search(change.head.message.text) is not None


def _last_push(change: RemoteChange) -> TreePair | None:
    """The diff of the head commit, which every push of it includes."""
    below = (commit.tree for commit in change.history if commit.oid in change.head.parents[:1])
    return (tree, change.head.tree) if (tree := next(below, None)) else change.trees
