"""Fetching a branch by its name, for commands that do without GitHub's API."""

import os

from stacktool.git.transport import PLAIN_FETCH, Transport


class NamedFetch(Transport):
    def branch(self, name: str) -> str | None:
        """Its tip, or None if the remote has no such branch. No lasting ref moves.

        `ls-remote` would need no ref at all, but has the server list every ref that it has.
        """
        scratch = f"refs/stacktool/fetching/{os.getpid()}"
        try:
            refspec = f"+refs/heads/{name}:{scratch}"
            fetched = self._run("fetch", *PLAIN_FETCH, "--", self._remote, refspec)
            if "couldn't find remote ref" in fetched.stderr:
                return None
            if not fetched.ok:
                raise self._failure("fetch", fetched)
            return self._clone.read_refs([scratch])[scratch][0]
        finally:
            self._clone.runner.attempt("update-ref", "-d", scratch)
