"""Whose code may run. An outsider's does only once a maintainer has approved that very commit."""

from typing import NamedTuple

from stacktool.ci.select.job_keys import LaneJob, LaneJobs
from stacktool.ci.select.test_plan import TestPlan
from stacktool.ci.select.tested_tree import TestedTree
from stacktool.context import Context
from stacktool.github.statuses import CommitStatus

# Only those with write access can post a status, and it stays with the commit.
APPROVAL = CommitStatus("stacktool-ci/approved", "success", "Its lanes may run")
UNAPPROVED = "waits for a maintainer to approve this commit"


class StartBlocker(NamedTuple):
    """Why a job that is due may not start, and how to let it."""

    words: str
    cure: str


def start_blocker_for(
    context: Context, test_plan: TestPlan, jobs: LaneJobs, subject: TestedTree, job: LaneJob
) -> StartBlocker | None:
    # A commit that is not on GitHub is the user's own, or is being landed. Landing approves it,
    # except for a lane that runs by tag.
    is_tagged_to_land = test_plan.target.is_for_landing and job.lane.by_tag
    if subject.pull is None or not (subject.head or is_tagged_to_land):
        return None
    number, lane = subject.pull.number, job.lane
    if not is_from_writer(context, test_plan, subject):
        if lane.by_tag:
            # A tag's workflow gets the repository's secrets, whatever was approved.
            cure = "have someone with write access submit it"
            return StartBlocker("runs by tag, so only for authors with write access", cure)
        if not is_approved(test_plan, subject):
            cure = f"read it, then `stacktool ci approve {number} {subject.head}`"
            return StartBlocker(UNAPPROVED, cure)
    if lane.by_tag and lane.workflow_path and subject.base and not test_plan.target.config_from_pr:
        trees = (subject.base.tree, subject.tree)
        if len({jobs.inputs.blob(tree, lane.workflow_path) for tree in trees}) > 1:
            cure = f"try it with `stacktool ci trigger {number} --config-from-pr`"
            words = f"the stack changes {lane.workflow}, the workflow that would test it"
            return StartBlocker(words, cure)
    return None


def is_from_writer(context: Context, test_plan: TestPlan, subject: TestedTree) -> bool:
    """Whether everyone who could have pushed this head has write access."""
    pull, repository = subject.pull, test_plan.repository
    if pull is None or pull.slot:  # Only writers can push a stack's branches.
        return True
    # GitHub reports no permission for an App, and names it without "[bot]" as a PR's author. A user
    # may have the same name, but then cannot have pushed the PR's branch to this repository.
    apps = (repository.viewer.lower(), *test_plan.policy.reporters)
    if not pull.from_fork and f"{pull.author}[bot]".lower() in apps:
        return True

    def can_write(login: str | None) -> bool:
        if login == repository.viewer:
            return repository.viewer_can_push
        return login is not None and context.github.can_write(repository.id, login)

    # A writer can open a PR from anyone's fork, and its owner can then push to it.
    return can_write(pull.author) and (not pull.from_fork or can_write(pull.head_owner))


def is_approved(test_plan: TestPlan, subject: TestedTree) -> bool:
    """Whether a writer has approved this head, by a review or with `ci approve`."""
    number = subject.number or 0
    found, feedback = test_plan.labels_and_statuses.get(number), test_plan.feedback.get(number)
    posted = found.statuses.get(APPROVAL.context) if found else None
    return bool(posted and posted.status.state == APPROVAL.state) or any(
        review.approves and review.by_writer and review.commit == subject.head
        for review in (feedback.reviews if feedback else ())
    )
