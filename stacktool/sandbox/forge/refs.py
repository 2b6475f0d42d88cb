"""Looking up refs in any namespace."""

from stacktool.sandbox.forge.ref_files import PULL_REFS
from stacktool.sandbox.forge.state import State


def starting_with(state: State, prefix: str) -> dict[str, str]:
    """In order of name. The prefix may end in the middle of one."""
    refs = state.refs | _of_pulls(state)
    return {ref: refs[ref] for ref in sorted(ref for ref in refs if ref.startswith(prefix))}


def target(state: State, ref: str) -> str | None:
    return (_of_pulls(state) if ref.startswith(PULL_REFS) else state.refs).get(ref)


def _of_pulls(state: State) -> dict[str, str]:
    return {f"{PULL_REFS}{pull.number}/head": pull.head_oid for pull in state.pulls}
