"""Unmodified ghstack 0.18 works against the sandbox."""


def files_of(actor, number):
    return [file["filename"] for file in actor.rest("GET", f"pulls/{number}/files")]


def test_ghstack_submits_updates_and_lands(box, author, ghstack, rest_checker):
    author.commit("a.cu", message="Add a\n\nWhy a.")
    author.commit("b.cu", message="Add b")
    ghstack("submit", "--reviewer", "bob", "--label", "cuda")
    top, bottom = author.rest("GET", "pulls")
    assert (bottom["title"], bottom["base"]["ref"]) == ("Add a", "gh/alice/1/base")
    assert "* #2\n* __->__ #1\n" in bottom["body"]
    assert [user["login"] for user in top["requested_reviewers"]] == ["bob"]
    assert [label["name"] for label in top["labels"]] == ["cuda"]

    (author.clone / "c.cu").write_text("c\n")
    author.git("add", "c.cu")
    author.git("commit", "--amend", "--no-edit")
    ghstack("submit")
    assert [files_of(author, number) for number in (1, 2)] == [["a.cu"], ["b.cu", "c.cu"]]

    ghstack("land", top["html_url"])
    assert [author.pull("state", number)["state"] for number in (1, 2)] == ["MERGED", "MERGED"]
    assert list(author.branches()) == ["main"]
    author.git("fetch")
    assert author.git("log", "-2", "--format=%s", "origin/main") == "Add b (#2)\nAdd a (#1)"
    assert [p for each in box.rest_exchanges for p in rest_checker.reply_problems(each)] == []


def test_ghstack_submits_in_direct_mode_and_closes(author, ghstack):
    author.commit("a.cu")
    author.commit("b.cu")
    ghstack("submit", "--direct")
    top, bottom = author.rest("GET", "pulls")
    assert (bottom["base"]["ref"], top["base"]["ref"]) == ("main", bottom["head"]["ref"])
    assert "* __->__ #2\n* #1" in author.rest("GET", "issues/2/comments")[0]["body"]
    ghstack("action", "--close", top["html_url"])
    assert author.pull("state", 2) == {"state": "CLOSED"}


def test_ghstack_cannot_land_on_a_protected_trunk(box, author, ghstack):
    author.commit("a.cu")
    url = ghstack("submit", "--short").stdout.split()[0]
    box.protect("main", approvals=1)
    result = ghstack("land", url, check=False)
    assert "GH006" in result.stdout + result.stderr
    assert author.pull("state") == {"state": "OPEN"}
