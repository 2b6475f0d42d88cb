"""Can this machine isolate other people's code?"""

from collections.abc import Collection, Iterator

from stacktool.ci.executors.isolation import Mount, NoIsolation, find_bubblewrap
from stacktool.ci.executors.settings import executor_settings
from stacktool.git.clone import Clone
from stacktool.model.settings.lanes import ACTIONS, Lane
from stacktool.setup.doctor.findings import Finding, advice, ok


def check_isolation(lanes: Collection[Lane], clone: Clone) -> Iterator[Finding]:
    if all(lane.executor == ACTIONS for lane in lanes):
        return
    if isinstance(found := find_bubblewrap(clone.runner.env), NoIsolation):
        words = f"isolation: other people's code runs only with --trust, since {found.reason}."
        yield advice(words, found.cure)
    else:
        yield ok("isolation: other people's code runs under bubblewrap.")
    for mount in map(Mount.parse, executor_settings(clone).mounts):
        if not mount.path.exists():
            yield advice(
                f"stacktool.ciMounts names {mount.path}, which is not on this machine.",
                "Create it, or correct it with `stacktool config ciMounts PATHS`.",
            )
