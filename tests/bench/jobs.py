"""The jobs on which the tools are compared: how each is set up, and how to tell that it is done."""

from functools import partial


def title(number):
    return f"Tune kernel {number}"


def write_stack(author, size):
    for number in range(1, size + 1):
        message = f"{title(number)}\n\nUse wider loads, which the profile asks for.\n"
        author.commit(message, {f"kernels/{number}.cu": f"int width = {number};\n"})


def assert_submitted(arena, size):
    """Each commit has one open PR, in stack order, that shows its diff and lists the stack."""
    author, github = arena.author, arena.github
    pages = (github.rest("GET", f"pulls?per_page=100&page={n + 1}") for n in range(size // 100 + 1))
    pulls = sorted((pull for page in pages for pull in page), key=lambda pull: pull["number"])
    assert [pull["title"] for pull in pulls] == [title(n + 1) for n in range(size)]
    local, remote = [], []
    for depth, pull in enumerate(reversed(pulls)):
        commit, slot = f"HEAD~{depth}", pull["head"]["ref"].removesuffix("/head")
        local += [commit, f"{commit}^{{tree}}", f"{commit}^^{{tree}}"]
        remote += [f"{slot}/orig", f"{slot}/head^{{tree}}", f"{pull['base']['ref']}^{{tree}}"]
        rows = [line for line in pull["body"].splitlines() if line.startswith("* ")]
        assert rows == [f"* {'__->__ ' * (p is pull)}#{p['number']}" for p in reversed(pulls)]
    assert github.git("rev-parse", *remote) == author.git("rev-parse", *local)
    links = author.git("log", f"-{size}", "--format=%(trailers:key=Pull-Request,valueonly)")
    assert links.split() == [pull["html_url"] for pull in reversed(pulls)]


class Job:
    """One row of the comparison, for one tool and one size of stack."""

    def __init__(self, arena, row, tool, size):
        self._arena, self._row, self._tool, self._size = arena, row, tool, size

    @property
    def command(self):
        if self._row == "land":
            sandbox = self._arena.sandbox
            return self._tool, "land", f"https://{sandbox.host}/{sandbox.repo}/pull/{self._size}"
        return self._tool, "--help" if self._row == "help" else "submit"

    def set_up(self):
        """Each tool continues a stack that it submitted itself, from the same commits."""
        if self._row == "help":
            self._arena.enter("empty", self._arena.start_afresh)
        elif self._row == "first":
            self._written()
        elif self._row == "unchanged":
            self._submitted()
        else:
            self._arena.enter(f"{self._row}-{self._tool}-{self._size}", self._go_on)
        self._tree = self._arena.author.head("HEAD^{tree}")

    def check(self, run):
        arena, size = self._arena, self._size
        assert arena.author.head("HEAD^{tree}") == self._tree
        if self._row == "help":
            assert "submit" in run.output
        elif self._row == "land":
            pulls = arena.github.pulls()
            assert len(pulls) == size and all(pull["merged_at"] for pull in pulls)
            assert arena.github.git("rev-parse", "main^{tree}") == self._tree
            assert arena.github.git("rev-list", "--count", "main") == str(size + 1)
            assert arena.github.branches() == {}
        else:
            assert_submitted(arena, size)

    def _written(self):
        def prepare():
            self._arena.start_afresh()
            write_stack(self._arena.author, self._size)

        self._arena.enter(f"written-{self._size}", prepare)

    def _submitted(self):
        def prepare():
            self._written()
            self._arena.run(self._tool, "submit")

        self._arena.enter(f"submitted-{self._tool}-{self._size}", prepare)

    def _go_on(self):
        self._submitted()
        amend = partial(self._arena.author.amend, {"kernels/more.cu": "int more;\n"})
        if self._row == "land":
            for number in range(1, self._size + 1):
                self._arena.github.review(number)
        else:
            amend(at="HEAD" if self._row == "top" else f"HEAD~{self._size - 1}")
