"""Finding the trunk for commands that are not about the current stack."""

from typing import TYPE_CHECKING

from stacktool.changes.local_stack import Trunk, branch_name
from stacktool.context import Context
from stacktool.errors import ConfigError, UsageError
from stacktool.git import objects
from stacktool.state.cache import RepoCache

if TYPE_CHECKING:
    from stacktool.github.reads import PullLoader


def find_trunk(context: Context, base: str | None, loader: "PullLoader | None" = None) -> Trunk:
    """As it is on GitHub now, fetched if need be."""
    loader = loader or context.github.loader(context.remote.repo)
    named = branch_name(context, base)
    loader.ask(branches=[named] if named else [])
    trunk = remote_trunk(loader, named or loader.repository.default_branch)
    if not objects.present(context.clone, [trunk.tip]):
        context.progress.working(f"Fetching {trunk.name}")
        context.transport.fetch([trunk.tip])
    return trunk


def remote_trunk(loader: "PullLoader", name: str | None) -> Trunk:
    slug = loader.repository.id.slug
    if name is None:
        raise UsageError(f"{slug} has no branches yet.", "Push its trunk first.")
    loader.ask(branches=[name])
    if (tip := loader.tips[name]) is None:
        raise UsageError(f"{slug} has no branch {name}.", "Name the trunk with --base BRANCH.")
    return Trunk(name, tip)


def find_trunk_offline(context: Context, base: str | None) -> Trunk:
    """The remote's branch as last fetched, or else the local one."""
    try:
        remote = [context.tracking_ref("")]
        base = branch_name(context, base)
    except ConfigError:
        remote = []
    try:
        cached = RepoCache.load(context).default_branch
    except ConfigError:
        cached = None
    names = (
        [base] if base is not None else [*filter(None, [cached]), "HEAD", "main", "master", "trunk"]
    )
    refs = {prefix + name: prefix for prefix in [*remote, "refs/heads/"] for name in names}
    found = context.clone.read_refs(list(refs))
    for ref, prefix in refs.items():
        if ref in found:
            oid, pointed = found[ref]
            return Trunk((pointed or ref).removeprefix(prefix), oid)
    if base is not None:
        raise UsageError(f"This clone has no branch {base}.", "Fetch it, or check its spelling.")
    head = context.clone.head()
    return Trunk(head.branch or "HEAD", head.oid)
