"""The promises that hold after any submit, checked from outside."""


def assert_pulls_show_their_commits(person, changes):
    """Each submitted change has its own open PR, whose three-dot diff is the commit's diff."""
    github = person.github
    submitted = [change for change in changes if change["action"] != "skipped"]
    if not submitted:
        return
    assert len({change["pr"] for change in submitted}) == len(submitted)
    open_pulls = {pull["number"]: pull for pull in github.pulls("open")}
    local, remote = [], []
    for change in submitted:
        pull, commit = open_pulls[change["pr"]], change["commit"]
        head, base = pull["head"]["ref"], pull["base"]["ref"]
        slot = head.removesuffix("/head")
        assert (head, base) == (change["head"], change["base"]) == (f"{slot}/head", f"{slot}/base")
        local += [commit, f"{commit}^{{tree}}", f"{commit}^^{{tree}}"]
        remote += [f"{slot}/orig", f"{head}^{{tree}}", f"{base}^{{tree}}"]
    head_now, *expected = person.git("rev-parse", "HEAD", *local).split()
    assert github.git("rev-parse", *remote).split() == expected
    bases, heads = ([change[key] for change in submitted] for key in ("base", "head"))
    assert github.git("rev-list", *bases, "--not", *heads) == "", "a head lacks its base"
    assert head_now == changes[-1]["commit"]


def assert_branches_only_moved_forward(github):
    moves = [
        (ref, old, new)
        for ref, old, new in github.ref_moves
        if old and new and ref.startswith("refs/heads/gh/") and ref.endswith(("/base", "/head"))
    ]
    if moves:
        parents = github.git("rev-parse", *(f"{new}^" for _, _, new in moves)).split()
        for (ref, old, _), parent in zip(moves, parents, strict=True):
            assert parent == old, f"{ref} was rewritten"
    github.ref_moves.clear()


def assert_nothing_is_stray(github, changes):
    """GitHub has these PRs and their three branches each, and nothing else."""
    assert [pull["number"] for pull in github.pulls()] == sorted(c["pr"] for c in changes)
    slots = [change["head"].removesuffix("/head") for change in changes]
    expected = {f"{slot}/{kind}" for slot in slots for kind in ("base", "head", "orig")}
    assert set(github.branches()) == expected


def assert_lists_are_complete(github, changes):
    numbers = [change["pr"] for change in reversed(changes)]
    for own in numbers:
        assert github.listed(own) == [f"{'__->__ ' * (n == own)}#{n}" for n in numbers]
