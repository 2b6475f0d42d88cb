"""Do the Actions workflows run for stacked PRs, and do the workflows that lanes name exist?"""

from collections.abc import Collection, Iterator, Mapping

from stacktool.model import workflows
from stacktool.model.pulls.layout import Slot
from stacktool.model.settings.lanes import LANE_WORKFLOW, Lane
from stacktool.model.words import counted, listed
from stacktool.model.workflows import FOLDER, PULL_EVENTS, WorkflowTriggers
from stacktool.setup.doctor.findings import Finding, advice, failed, ok

# A pattern may well take one digit and not two.
_SAMPLE_NUMBERS = (1, 12, 345)
_STACK_BASES = "gh/*/*/base"

Files = Mapping[str, bytes]


def check_filters(trunk: str, user: str, on_trunk: Files, here: Files) -> Iterator[Finding]:
    """The trunk's copy of a file decides. One that was changed here is read as well."""
    findings = []
    for name in sorted({*on_trunk, *here}):
        theirs, ours = on_trunk.get(name), here.get(name)
        finding = (
            None if theirs is None else _filter_problem(f"{name} on {trunk}", theirs, trunk, user)
        )
        if ours not in (None, theirs):
            own = _filter_problem(f"{name} in the working tree", here[name], trunk, user)
            if finding and not own:
                finding = finding._replace(hint=f"Your copy is right. Land it on {trunk}.")
            finding = finding or own
        findings += [finding] if finding else []
    if findings:
        yield from findings
    elif count := len({*on_trunk, *here}):
        yield ok(f"{counted(count, 'workflow')}, with no filter that skips stacked PRs.")
    else:
        yield ok("There are none.")


def check_lanes(lanes: Collection[Lane], trunk: str, on_trunk: Files) -> Iterator[Finding]:
    missing: dict[str, list[str]] = {}
    for lane in lanes:
        if lane.workflow not in on_trunk:
            missing.setdefault(lane.workflow, []).append(lane.name)
        else:
            yield _check_lane(lane, trunk, workflows.parse(on_trunk[lane.workflow]))
    for name, users in missing.items():
        first = "Run `stacktool init`" if name == LANE_WORKFLOW else "Write it"
        yield failed(
            f"{listed(users)}: {FOLDER}{name} is not on {trunk}.",
            f"{first}, and land the file on {trunk}.",
        )


def _check_lane(lane: Lane, trunk: str, workflow: WorkflowTriggers) -> Finding:
    subject, land = f"{lane.name}: {lane.workflow} on {trunk}", f", and land that on {trunk}."
    if workflow.error:
        return failed(f"{subject} {workflow.error}.", f"Correct it{land}")
    if lane.by_tag:
        if not all(workflow.runs_for_tag(f"{lane.label}/{n}") for n in _SAMPLE_NUMBERS):
            fix = f'Add "{lane.label}/*" to `on.push.tags`{land}'
            return failed(f"{subject} does not run for this lane's tags.", fix)
    elif "workflow_dispatch" not in workflow.events:
        return failed(f"{subject} cannot be dispatched.", f"Add `on.workflow_dispatch`{land}")
    elif undeclared := _undeclared_inputs(lane, workflow):
        fix = f"Add each under `on.workflow_dispatch.inputs`{land}"
        return failed(f"{subject} does not declare the input {listed(undeclared)}.", fix)
    return ok(f"{lane.name}: {lane.workflow} is on {trunk}.")


def _undeclared_inputs(lane: Lane, workflow: WorkflowTriggers) -> list[str]:
    if lane.ref:  # The file that declares them is then the one on that ref.
        return []
    sent = [*lane.own_inputs, *lane.workflow_inputs]
    return [name for name in dict.fromkeys(sent) if name not in workflow.inputs]


def _filter_problem(subject: str, raw: bytes, trunk: str, user: str) -> Finding | None:
    workflow = workflows.parse(raw)
    if workflow.error:
        return advice(f"{subject} {workflow.error}.", "Correct it, or GitHub will never run it.")
    bases = [Slot(user, number).base for number in _SAMPLE_NUMBERS]
    for event in PULL_EVENTS:
        missed = [base for base in bases if not workflow.runs_for_base(event, base)]
        # One that is only for release branches, say, is not meant for these PRs either.
        if missed and workflow.runs_for_base(event, trunk):
            fix = workflow.how_to_run_for(event, _STACK_BASES)
            problem = f"{subject} skips stacked PRs, whose base is like {missed[0]}."
            return advice(problem, f"{fix[0].upper()}{fix[1:]}.")
    return None
