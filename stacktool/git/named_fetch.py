"""Fetching a branch by its name, for commands that do without GitHub's API."""

import os
from collections.abc import Sequence

from stacktool.git.clone import as_lines
from stacktool.git.transport import PLAIN_FETCH, Transport


class NamedFetch(Transport):
    def branch(self, name: str) -> str | None:
        """Its tip, or None if the remote has no such branch."""
        return self.refs([f"refs/heads/{name}"]).get(f"refs/heads/{name}")

    def refs(self, names: Sequence[str]) -> dict[str, str]:
        """The tips of those that the remote has. No lasting ref moves.

        `ls-remote` would need no ref at all, but has the server list every ref that it has.
        """
        scratch = {f"refs/stacktool/fetching/{os.getpid()}-{n}": r for n, r in enumerate(names)}
        try:
            refspecs = (f"+{name}:{ref}" for ref, name in scratch.items())
            fetched = self._run("fetch", *PLAIN_FETCH, "--", self._remote, *refspecs)
            if fetched.ok:
                return {
                    scratch[r]: tip for r, (tip, _) in self._clone.read_refs([*scratch]).items()
                }
            if "couldn't find remote ref" not in fetched.stderr:
                raise self._failure("fetch", fetched)
        finally:
            deletions = as_lines(f"delete {ref}" for ref in scratch)
            self._clone.runner.attempt("update-ref", "--stdin", stdin=deletions)
        # git names only the first that is missing, and then fetches none.
        return {} if len(names) == 1 else {r: t for n in names for r, t in self.refs([n]).items()}
