"""Reading the files of a repository's GitHub Actions workflows."""

from contextlib import suppress

from stacktool.git import objects
from stacktool.git.clone import Clone
from stacktool.model.workflows import FOLDER, MOST_BYTES, is_workflow_file


def files_at(clone: Clone, commit: str) -> dict[str, bytes]:
    """By name. GitHub looks in no folder below."""
    paths = [p for p in objects.list_files(clone, commit, [FOLDER]) if is_workflow_file(p)]
    contents = objects.read_blobs(clone, [f"{commit}:{path}" for path in paths])
    return {p.removeprefix(FOLDER): raw or b"" for p, raw in zip(paths, contents, strict=True)}


def files_in_worktree(clone: Clone) -> dict[str, bytes]:
    files = {}
    for path in sorted((clone.worktree / FOLDER).glob("*")) if clone.worktree else ():
        if is_workflow_file(path.name) and path.is_file() and not path.is_symlink():
            with suppress(OSError), path.open("rb") as file:
                files[path.name] = file.read(MOST_BYTES + 1)
    return files
