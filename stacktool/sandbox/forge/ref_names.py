"""How branches, tags and the branches of forks are named."""

BRANCH_PREFIX = "refs/heads/"
TAG_PREFIX = "refs/tags/"
BRANCHES_AND_TAGS = (BRANCH_PREFIX, TAG_PREFIX)
# Forks share the repository's objects, as on GitHub. Each has its refs in a git namespace.
FORK_PREFIX = "refs/namespaces/"


def ref_of(branch: str) -> str:
    """A fork's branch is OWNER:BRANCH."""
    owner, _, name = branch.rpartition(":")
    return f"{FORK_PREFIX}{owner}/" * bool(owner) + BRANCH_PREFIX + name


def branch_of(ref: str) -> str | None:
    owner = ""
    if ref.startswith(FORK_PREFIX):
        owner, _, ref = ref.removeprefix(FORK_PREFIX).partition("/")
    if not ref.startswith(BRANCH_PREFIX):
        return None
    return f"{owner}:" * bool(owner) + ref.removeprefix(BRANCH_PREFIX)
