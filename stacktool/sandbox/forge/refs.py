"""Looking up refs in any namespace, such as refs/notes and refs/pull."""

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.state import BRANCHES_AND_TAGS


def starting_with(hub: Hub, prefix: str) -> dict[str, str]:
    """In order of name. The prefix may end in the middle of one."""
    refs = hub.state.refs
    if not prefix.startswith(BRANCHES_AND_TAGS):
        lines = hub.git.lines("for-each-ref", "--format=%(refname) %(objectname)")
        refs = dict(line.split(" ") for line in lines)
    return {ref: refs[ref] for ref in sorted(refs) if ref.startswith(prefix)}


def target(hub: Hub, ref: str) -> str | None:
    if ref.startswith(BRANCHES_AND_TAGS) or not ref.startswith("refs/"):
        return hub.state.refs.get(ref)
    return starting_with(hub, ref).get(ref)
