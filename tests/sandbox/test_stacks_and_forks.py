"""Native stacks, and forks that can be pushed to."""


def test_a_member_of_a_native_stack_keeps_its_base_until_it_is_unstacked(box, author, tips):
    author.open_pull("one", "base")
    author.push(upper=author.commit("upper.txt"))
    author.open_pull("upper", "one")
    author.rest("POST", "stacks", {"pull_requests": [1, 2]})

    author.rest("POST", "stacks", {"pull_requests": [1, 2]}, status=422)
    author.rest("PATCH", "pulls/2", {"base": "one"}, status=422)
    author.rest("PUT", "pulls/1/merge", status=403)

    author.rest("POST", "stacks/1/unstack", status=204)
    author.rest("PATCH", "pulls/2", {"base": "base"})
    assert author.rest("GET", "stacks") == []
    box.offer_native_stacks(False)
    author.rest("GET", "stacks", status=404)


def test_a_fork_keeps_its_branches_apart_from_the_repositorys(box, reader, author, tips):
    fork = reader.rest("POST", "forks", {"default_branch_only": True}, status=202)
    assert reader.rest("POST", "forks", {"name": "other"}, status=202)["id"] == fork["id"]

    listing = author.git("ls-remote", "--heads", fork["clone_url"])

    assert [line.split()[1] for line in listing.splitlines()] == ["refs/heads/main"]
    assert "namespaces" not in author.git("ls-remote", "origin")
    reader.rest("POST", "pulls", {"title": "T", "head": "one", "base": "base"}, status=422)
