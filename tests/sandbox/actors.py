"""A user of the sandbox, who knows it only through real git and HTTP."""

import os
import subprocess
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import jwt
import requests

from stacktool.sandbox import Sandbox


class Actor:
    def __init__(self, box: Sandbox, login: str, home: Path) -> None:
        self.box = box
        self.home = home / login
        self.home.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LC_ALL": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
            **box.env(login),
        }
        self.api = f"https://{box.host}/api"
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(box.ca_file)
        self.session.headers["Authorization"] = f"Bearer {box.token(login)}"

    def use_token(self, token: str) -> "Actor":
        """Act with an App's token or JWT from now on, in git too."""
        self.session.headers["Authorization"] = f"Bearer {token}"
        helper = f'!f() {{ printf "username=x-access-token\\npassword={token}\\n"; }}; f'
        self.env["GIT_CONFIG_VALUE_1"] = helper
        return self

    @cached_property
    def clone(self) -> Path:
        self.run("git", "clone", "--quiet", self.box.clone_url, "clone", cwd=self.home)
        return self.home / "clone"

    def run(
        self, *command: str | Path, cwd: Path | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            cwd=cwd or self.clone,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (result.returncode == 0) == check, result.stdout + result.stderr
        return result

    def git(self, *args: str) -> str:
        return self.run("git", *args).stdout.strip()

    def git_fails(self, *args: str) -> str:
        return self.run("git", *args, check=False).stderr

    def commit(self, path: str, content: str = "one\n", message: str | None = None) -> str:
        (self.clone / path).write_text(content)
        self.git("add", path)
        self.git("commit", "--quiet", "--message", message or f"Write {path}")
        return self.git("rev-parse", "HEAD")

    def push(self, **branches: str) -> None:
        """Force each branch to its revision; an empty one deletes it."""
        self.git("push", "--force", "origin", *refspecs(**branches))

    def push_fails(self, *options: str, **branches: str) -> str:
        return self.git_fails("push", *options, "origin", *refspecs(**branches))

    def branches(self) -> dict[str, str]:
        listing = self.run("git", "ls-remote", "--heads", self.box.clone_url, cwd=self.home).stdout
        pairs = (line.split("\t") for line in listing.splitlines())
        return {ref.removeprefix("refs/heads/"): oid for oid, ref in pairs}

    def request(
        self, method: str, path: str, body: Any = None, **options: Any
    ) -> requests.Response:
        """A path without a leading slash is inside the repository."""
        if not path.startswith("/"):
            path = f"/repos/{self.box.repo}/{path}".rstrip("/")
        url = f"{self.api}/v3{path}"
        return self.session.request(method, url, json=body, timeout=60, **options)

    def rest(self, method: str, path: str, body: Any = None, status: int | None = None) -> Any:
        response = self.request(method, path, body)
        assert response.status_code == status if status else response.ok, response.text
        return response.json() if response.content else None

    def refused(self, method: str, path: str, body: Any = None, status: int = 422) -> str:
        reply = self.rest(method, path, body, status)
        return reply["errors"][0]["message"] if "errors" in reply else reply["message"]

    def post_graphql(self, query: str, **variables: Any) -> requests.Response:
        body = {"query": query, "variables": variables}
        return self.session.post(f"{self.api}/graphql", json=body, timeout=60)

    def graphql(self, query: str, **variables: Any) -> dict[str, Any]:
        response = self.post_graphql(query, **variables)
        assert response.status_code == 200, response.text
        return response.json()

    def mutate(self, name: str, **given: Any) -> str | None:
        """The error's message, if there is one."""
        kind = f"{name[0].upper()}{name[1:]}Input!"
        query = f"mutation($given: {kind}) {{ {name}(input: $given) {{ clientMutationId }} }}"
        return self.graphql(query, given=given).get("errors", [{}])[0].get("message")

    def repository(self, fields: str) -> dict[str, Any]:
        reply = self.graphql(in_repository(fields))
        assert "errors" not in reply, reply
        return reply["data"]["repository"]

    def pull(self, fields: str, number: int = 1) -> dict[str, Any]:
        return self.repository(f"pullRequest(number: {number}) {{ {fields} }}")["pullRequest"]

    def open_pull(self, head: str = "one", base: str = "base", **fields: Any) -> dict[str, Any]:
        return self.rest("POST", "pulls", {"title": "Title", "head": head, "base": base, **fields})


def app_jwt(box: Sandbox, **claims: Any) -> str:
    app, now = box.app(), int(time.time())
    usual = {"iss": str(app.id), "iat": now - 60, "exp": now + 300}
    return jwt.encode(usual | claims, app.private_key, "RS256")


def refspecs(**branches: str) -> list[str]:
    return [f"{revision}:refs/heads/{branch}" for branch, revision in branches.items()]


def in_repository(fields: str) -> str:
    return f'{{ repository(owner: "acme", name: "kernels") {{ {fields} }} }}'


def in_git_dir(box: Sandbox, *args: str, stdin: str = "") -> str:
    """Run git behind the server's back."""
    return subprocess.run(
        ["git", f"--git-dir={box.git_dir}", *args],
        input=stdin,
        env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout.strip()


def plant_branches(box: Sandbox) -> dict[str, str]:
    """Make `base` at main, then `one`, `two` and `three`, each adding a file to the one before."""
    script, parent = "reset refs/heads/base\nfrom refs/heads/main\n\n", "base"
    for name in ("one", "two", "three"):
        script += (
            f"commit refs/heads/{name}\ncommitter A <a@example.com> 1700000000 +0000\n"
            f"data <<END\nAdd {name}\nEND\nfrom refs/heads/{parent}\n"
            f"M 100644 inline {name}.txt\ndata <<END\n{name}\nEND\n\n"
        )
        parent = name
    in_git_dir(box, "fast-import", "--quiet", stdin=script)
    listing = in_git_dir(box, "for-each-ref", "--format=%(refname:short) %(objectname)")
    return dict(line.split() for line in listing.splitlines())
