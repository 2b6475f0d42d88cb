"""A clone with a trunk and no network, and the kernel library that revert scenarios use."""

import os
import subprocess

import pytest

from tests.support.person import Person, run_stacktool

URL = "https://github.invalid/acme/kernels"
KERNEL = "codegen/backward_template.cu"
OLD_KERNEL = """\
{%- set suffix = "_weighted" if weighted else "" %}
__global__ void backward{{ suffix }}(float* grad, int n) {
  {%- if is_rocm %}
  constexpr int kWarp = 64;
  {%- else %}
  constexpr int kWarp = 32;
  {%- endif %}
  float sum = 0;
  for (int i = 0; i < n; i += kWarp) {
    sum += grad[i];
  }
  __syncthreads();
  store(grad, sum);
}
"""
NEW_KERNEL = OLD_KERNEL.replace(
    "    sum += grad[i];\n", "    const float g = load(grad, i);\n    sum += g;\n"
).replace("store(grad, sum);", "store_rounded(grad, sum);")
BEFORE = {KERNEL: OLD_KERNEL, "ops/__init__.py": "ops = []\n", "test/backward_test.py": None}
AFTER = {
    KERNEL: NEW_KERNEL,
    "ops/__init__.py": "ops = ['backward']\n",
    "test/backward_test.py": "def test_backward():\n    assert backward()\n",
}
FIX = f"""Round the gradient (#7)

Summary:
Pull Request resolved: {URL}/pull/7

Fixes #3 on MI300.

Reviewed By: bob

Differential Revision: D100

fbshipit-source-id: {"ab12" * 10}
"""


def numbered(count=30, **changed):
    """A file of distinct lines. `l5="x"` replaces the fifth."""
    return "".join(f"{changed.get(f'l{n}', f'int v{n} = {n};')}\n" for n in range(1, count + 1))


class Offline:
    spawn = Person.spawn

    def __init__(self, path, *options):
        self.path = path
        self.env = {"TZ": "UTC"}
        self._time = 1_767_225_600
        path.mkdir()
        self.git("init", "--quiet", *options)
        with (path / ".git/config").open("a") as config:
            config.write(f'[remote "origin"]\nurl = {URL}\n')
            config.write("[user]\nname = Mona\nemail = mona@example.com\n")

    def git(self, *args, stdin=b"", check=True):
        finished = subprocess.run(
            ["git", *map(str, args)],
            cwd=self.path,
            env={**os.environ, **self.env},
            input=stdin,
            capture_output=True,
        )
        assert finished.returncode == 0 or not check, finished.stderr
        return finished.stdout.decode(errors="replace").strip()

    def land(self, *commits, gap=86_400):
        """Put (message, files) pairs on HEAD and on the trunk. Returns the last one's id.

        A file is its text, None to delete it, or (mode, text). A submodule's text is its commit.
        """
        stream, parent = b"", b"from refs/heads/main^0\n" * (self.path / ".git/index").exists()
        for message, files in commits:
            self._time += gap
            stream += b"commit refs/remotes/origin/main\nmark :1\n"
            stream += b"committer Ada <ada@example.com> %d +0000\n" % self._time + _data(message)
            stream += parent + b"".join(_file(path, content) for path, content in files.items())
            parent = b""
        oid = self.git("fast-import", "--quiet", "--force", stdin=stream + b"\nget-mark :1\n")
        self.git("reset", "--quiet", "--hard", oid)
        return oid

    def push(self):
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def run(self, *args, expect=0):
        return run_stacktool(self.path, self.env, *args, expect=expect)

    def revert(self, *flags, target="D100", expect=0):
        return self.run("revert", target, "-m", "NaN on H100.", *flags, expect=expect)

    def refused(self, *flags, target="D100", expect=3):
        """The revert fails and changes nothing. Returns what it said."""
        before = self.git("status", "--porcelain=v2", "--branch")
        said = self.revert(*flags, target=target, expect=expect).err
        assert self.git("status", "--porcelain=v2", "--branch") == before
        return said

    def show(self, target="D100"):
        return self.run("show", target, "--json", "--local").json

    def read(self, path):
        return (self.path / path).read_bytes().decode()

    def write(self, path, text):
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_bytes(text.encode())

    def tree(self, revision="HEAD"):
        return self.git("rev-parse", f"{revision}^{{tree}}")

    def message(self, revision="HEAD"):
        return self.git("log", "-1", "--format=%B", revision)

    def changed(self):
        return self.git("diff-tree", "-r", "--name-only", "HEAD~", "HEAD").splitlines()


@pytest.fixture(name="repo")
def repo_fixture(tmp_path):
    return Offline(tmp_path / "kernels")


@pytest.fixture(name="kernels")
def kernels_fixture(repo):
    """The fix D100 has landed, as `kernels.fix`."""
    repo.fix = repo.land(("Start\n", BEFORE), (FIX, AFTER))
    return repo


def change(revision, files, title="Change", more=""):
    return f"{title} (#{revision})\n\n{more}\nDifferential Revision: D{revision}\n", files


def _data(content):
    raw = content if isinstance(content, bytes) else content.encode()
    return b"data %d\n%b\n" % (len(raw), raw)


def _file(path, content):
    name = b'"%b"' % "".join(f"\\{byte:03o}" for byte in os.fsencode(path)).encode()
    if content is None:
        return b"D %b\n" % name
    mode, content = content if isinstance(content, tuple) else ("100644", content)
    if mode == "160000":
        return b"M 160000 %b %b\n" % (content.encode(), name)
    return b"M %b inline %b\n" % (mode.encode(), name) + _data(content)


def land_pull(person, title, files, more=""):
    """On the sandbox: a closed PR, and a trunk commit that names it. Returns its number."""
    person.check_out("main")
    person.commit(title, files)
    person.git("push", "--force", "origin", "HEAD:refs/heads/work")
    number = person.github.rest("POST", "pulls", title=title, head="work", base="main")["number"]
    person.github.edit(number, state="closed")
    person.commit(f"{title} (#{number})\n\n{more}", {}, "--amend")
    person.git("push", "origin", "HEAD:main", ":work")
    return number


def comments(github, number):
    return [comment["body"] for comment in github.rest("GET", f"issues/{number}/comments")]


def labels(github, number):
    return [label["name"] for label in github.pull(number)["labels"]]


def branches(github):
    return github.git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split()
