"""A submodule's pointer that moves back, as `git commit -a` makes it do after a rebase."""

import re
from collections.abc import Iterator, Mapping

from stacktool.changes.remote_change import RemoteChange
from stacktool.gate.blockers import Blocker, Cause
from stacktool.git import diffs, trees
from stacktool.git.clone import Clone
from stacktool.model.pulls.text_merge import PullText


def submodule_blockers(
    clone: Clone, change: RemoteChange, moved: Mapping[str, str]
) -> Iterator[Blocker]:
    """`moved` has the new pointer of each submodule that the PR moves.

    The submodule's own history is not at hand, so "back" means to where it has pointed before.
    """
    shown = PullText.of_pull(change.pull)
    text = f"{shown.title}\n{shown.description}"
    for path, pointer in moved.items():
        if _is_named(path, text) or change.fork is None:
            continue
        moves = trees.changes_to(clone, change.fork.oid, path)
        # A revert or a reland of a bump names the commit instead.
        if any(commit[:10] in text for commit, _ in moves):
            continue
        earlier = {move.old.oid for _, move in moves if move.old}
        lower = [layer.trees for layer in change.beneath if layer.trees[0]]
        undone = diffs.moved_submodules(clone, [(new, old) for old, new in lower])
        earlier |= {pointers[path] for pointers in undone.values() if path in pointers}
        if pointer in earlier:
            words = f"moves the submodule {path} back to {pointer[:10]}"
        elif clone.is_shallow:
            words = f"moves the submodule {path}, and this shallow clone cannot tell which way"
        else:
            continue
        cure = "take that out of the commit, or if you mean it, name the submodule in the PR's text"
        yield Blocker(Cause.POLICY, words, cure)


def _is_named(path: str, text: str) -> bool:
    """By its path or its last folder, as a word of its own."""
    name = re.escape(path.rpartition("/")[2])
    return re.search(rf"(?<![\w-]){name}(?![\w-])", text, re.IGNORECASE) is not None
