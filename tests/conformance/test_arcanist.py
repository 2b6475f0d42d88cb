"""Debian's arcanist talks to the sandbox's Conduit, and agrees with us about patches."""

import json
import subprocess

import pytest

from stacktool.git import patches
from stacktool.git.clone import Clone
from stacktool.phabricator.credentials import find_credentials
from tests.conformance import tools
from tests.support.phabricator import adding


@pytest.fixture
def arc(box, author):
    """Runs `arc call-conduit` as alice, who has saved her token as `arc` does."""
    program = tools.on_path(tools.ARCANIST)
    settings = {"hosts": {f"{box.phabricator_url}/api/": {"token": box.conduit_token("alice")}}}
    (author.home / ".arcrc").write_text(json.dumps(settings))
    (author.home / ".arcrc").chmod(0o600)
    (author.home / "ca.ini").write_text(f"curl.cainfo={box.ca_file}\n")

    def call(method, *options, succeeds=True, **params):
        finished = subprocess.run(
            [program, "call-conduit", "--conduit-uri", box.phabricator_url, *options, "--", method],
            input=json.dumps(params),
            cwd=author.home,
            env=author.env | {"PHP_INI_SCAN_DIR": f":{author.home}"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        said = finished.stdout + finished.stderr
        assert (finished.returncode == 0) == succeeds, said
        return json.loads(finished.stdout) if succeeds else said

    return call


def create(arc, patch, **fields):
    diff = arc("differential.createrawdiff", diff=patch)["response"]
    given = {"update": diff["phid"], "title": "Añadir & más", "testPlan": "Ran it.", **fields}
    transactions = [{"type": kind, "value": value} for kind, value in given.items()]
    return arc("differential.revision.edit", transactions=transactions)


def test_arc_makes_a_stack_and_pages_through_it(box, author, arc):
    assert arc("user.whoami")["response"]["userName"] == "alice"
    saved = find_credentials(box.phabricator_url, {"HOME": str(author.home)})
    assert saved.token == box.conduit_token("alice")
    bottom = create(arc, adding("a.cu"))["response"]["object"]
    top = create(arc, adding("b.cu"), **{"parents.add": [bottom["phid"]]})["response"]["object"]

    first = arc("differential.revision.search", limit=1)["response"]
    second = arc("differential.revision.search", after=first["cursor"]["after"])["response"]
    found = [(each["id"], each["fields"]["title"]) for each in first["data"] + second["data"]]
    assert found == [(2, "Añadir & más"), (1, "Añadir & más")]
    edges = arc("edge.search", sourcePHIDs=[bottom["phid"]], types=["revision.child"])["response"]
    assert [edge["destinationPHID"] for edge in edges["data"]] == [top["phid"]]
    noted = arc("differential.setdiffproperty", diff_id=1, name="note", data="[1]")
    assert (noted["error"], noted["response"]) == (None, None)


def test_arc_reports_tests_as_its_diff_command_does(box, arc):
    diff = arc("differential.createrawdiff", diff=adding("a.cu"))["response"]["phid"]
    keys, unit = ["arcanist.lint", "arcanist.unit"], [{"name": "test_add", "result": "fail"}]
    found = arc("harbormaster.queryautotargets", objectPHID=diff, targetKeys=keys)["response"]
    target = found["targetMap"]["arcanist.unit"]
    sent = arc("harbormaster.sendmessage", buildTargetPHID=target, type="fail", unit=unit)
    assert (sent["error"], sent["response"]) == (None, None)
    assert arc("harbormaster.sendmessage", receiver=diff, type="pass")["error"]
    assert arc("harbormaster.sendmessage", receiver=target, type="pass", unit=[{}])["error"]
    assert [(each.type, each.unit) for each in box.build_messages()] == [("fail", unit)]


def test_arc_understands_the_errors(arc):
    wrong = "api-" + "x" * 28
    assert "INVALID CREDENTIALS" in arc("user.whoami", "--conduit-token", wrong, succeeds=False)
    assert arc("user.invented")["error"] == "ERR-CONDUIT-CALL"
    assert arc("differential.revision.search", limit=101)["error"] == "ERR-INVALID-PAGE-SIZE"
    assert create(arc, adding("a.cu"), testPlan="")["error"] == "ERR-CONDUIT-CORE"


def as_phabricator_renders(patch):
    """Phabricator parses and renders raw diffs with these classes of arcanist."""
    library = tools.on_path(tools.ARCANIST).resolve().parents[1] / "support/init/init-script.php"
    program = """
        require $argv[1];
        $changes = id(new ArcanistDiffParser())->parseDiff(file_get_contents('php://stdin'));
        error_reporting(E_ALL & ~E_DEPRECATED);
        echo ArcanistBundle::newFromChanges($changes)->toGitPatch();
    """
    command = [tools.on_path("php"), "-r", program, library]
    finished = subprocess.run(command, input=patch.encode(), capture_output=True, timeout=60)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.decode()


def test_arcanists_parser_takes_our_patches_and_renders_what_the_sandbox_does(author, arc):
    lines = [f"{number}\n" for number in range(40)]
    author.commit("old.txt", "moved\n")
    author.commit("long.txt", "".join(lines))
    author.git("mv", "old.txt", "née w.txt")
    author.git("rm", "README.md")
    author.commit("long.txt", "".join([*lines[:5], "five\n", *lines[6:], "no newline"]))
    (author.clone / "latin.txt").write_bytes(b"caf\xe9\n")
    author.git("add", "latin.txt")
    clone = Clone.find(author.clone, author.env)
    before, after = author.git("rev-parse", "HEAD~^{tree}", "HEAD^{tree}").split()

    text = patches.text_patch(clone, (before, after))
    binary = patches.text_patch(clone, (after, author.git("write-tree")))
    for patch in (text, binary):
        arc("differential.createrawdiff", diff=patch)

    ours = [arc("differential.getrawdiff", diffID=number)["response"] for number in (1, 2)]
    for rendered in (ours[0], as_phabricator_renders(text)):
        assert patches.apply_patch(clone, before, rendered) == after
    assert ours[1] == as_phabricator_renders(binary)
