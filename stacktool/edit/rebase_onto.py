"""What `rebase` reads first: the stack, the fetched trunk, and the commit to move onto."""

from dataclasses import dataclass

from stacktool.changes.forced_off import find_forced_off
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.context import Context
from stacktool.errors import ConfigError, UsageError
from stacktool.git import history, objects
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.layout import is_branch_name
from stacktool.model.words import counted

DEFAULT_ONTO = "stacktool.rebaseOnto"


@dataclass(frozen=True)
class Destination:
    """A stack, and where it is to go."""

    stack: LocalStack
    trunk: Trunk
    name: str
    commit: Commit
    fetched: dict[str, str]  # the remote's branches
    notes: tuple[str, ...]
    forced_off: tuple[Commit, ...]  # below the stack, and on the trunk until a force push


def find_destination(context: Context, onto: str | None, base: str | None) -> Destination:
    clone, reader = context.clone, StackReader(context, base)
    default_branch = reader.guess_default_branch()
    fetched: dict[str, str] = {}
    name = reader.trunk_name(default_branch)
    if name is None or (tip := _fetch(context, name, fetched)) is None:
        raise UsageError(
            f"{context.remote_name} has no branch {name or 'that is known to be the trunk'}.",
            "Name the trunk with --base BRANCH.",
        )
    trunk = Trunk(name, tip)
    notes: list[str] = []
    stack, forced_off = _read_stack(context, reader, trunk)
    reader.check_remembered_base(stack, default_branch)

    # A known-green branch follows the default branch, and is no place for a release's stack.
    usual = clone.settings.get(DEFAULT_ONTO.lower()) if name == default_branch else None
    ref = onto if onto is not None else usual or name
    if (oid := _resolve(context, ref, fetched)) is None:
        problem = f"{ref!r} is neither a branch of {context.remote_name} nor a commit here."
        if onto is None:
            raise ConfigError(problem, f"Correct it with `git config {DEFAULT_ONTO} REF`.")
        raise UsageError(problem, "Give --onto a branch, a tag or a commit.")
    if oid != tip and (extra := history.walk(clone, [oid], [tip]).parents):
        problem = f"{ref} has {counted(len(extra), 'commit')} that {name} lacks"
        if onto is None:
            raise ConfigError(
                f"{problem}, so it cannot serve as {DEFAULT_ONTO}.",
                f"Run `stacktool rebase --onto {name}`, or correct the setting.",
            )
        notes.append(f"{problem}, now part of this stack. The stack is still for {name}.")
        stack = min(stack, reader.read(Trunk(name, oid)), key=lambda found: len(found.commits))
    stack.check_shape()
    commit = objects.read_commit(clone, oid)
    return Destination(stack, trunk, ref, commit, fetched, tuple(notes), forced_off)


def _read_stack(
    context: Context, reader: StackReader, trunk: Trunk
) -> tuple[LocalStack, tuple[Commit, ...]]:
    """The stack, and the commits beneath it that a force push removed from the trunk."""
    stack = reader.deepened(reader.read(trunk))
    tracked = reader.tracked_tip(trunk.name)
    earlier = reader.read(Trunk(trunk.name, tracked)) if tracked else stack
    removed = stack.commits[: max(len(stack.commits) - len(earlier.commits), 0)]
    logged = tuple(find_forced_off(context, trunk, stack.commits))
    if logged and logged[-1] not in removed:
        return reader.read(Trunk(trunk.name, logged[-1].oid)), logged
    return (earlier, removed) if removed else (stack, ())


def _resolve(context: Context, ref: str, fetched: dict[str, str]) -> str | None:
    """A name that the remote has means its branch, however stale the local one is."""
    name = ref.removeprefix("refs/remotes/").removeprefix(f"{context.remote_name}/")
    local = None if name in fetched else context.clone.resolve(ref)
    could_be_remote = name != "HEAD" and is_branch_name(name) and name.isprintable()
    if could_be_remote and (not local or context.clone.read_refs([context.tracking_ref(name)])):
        return _fetch(context, name, fetched) or local
    return local


def _fetch(context: Context, name: str, fetched: dict[str, str]) -> str | None:
    if name not in fetched:
        context.progress.working(f"Fetching {name}")
        if tip := context.transport.fetch_branch(name):
            fetched[name] = tip
    return fetched.get(name)
