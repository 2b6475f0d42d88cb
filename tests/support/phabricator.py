"""The sandbox's Phabricator as people and scripts see it."""

import json

import pytest
import requests

ADD_FILE = """\
diff --git a/{0} b/{0}
new file mode 100644
--- /dev/null
+++ b/{0}
@@ -0,0 +1 @@
+{1}
"""


def adding(path, line="one"):
    return ADD_FILE.format(path, line)


class PhabricatorWebsite:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.url = sandbox.phabricator_url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(sandbox.ca_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()

    def post(self, method, **request):
        response = self.session.post(f"{self.url}/api/{method}", timeout=30, **request)
        assert response.status_code == 200, response.text
        return response.json()

    def reply(self, method, login="bob", /, **params):
        params["__conduit__"] = {"token": self.sandbox.conduit_token(login)}
        form = {"params": json.dumps(params), "output": "json", "__conduit__": 1}
        return self.post(method, data=form)

    def call(self, method, login="bob", /, **params):
        reply = self.reply(method, login, **params)
        assert reply["error_code"] is None, reply
        return reply["result"]

    def try_edit(self, number, changes, login="bob"):
        transactions = [{"type": kind, "value": value} for kind, value in changes.items()]
        return self.reply(
            "differential.revision.edit", login, objectIdentifier=number, transactions=transactions
        )

    def edit(self, number, changes, login="bob"):
        reply = self.try_edit(number, changes, login)
        assert reply["error_code"] is None, reply
        return reply["result"]

    def add_repository(self, callsign, uri=None, login="alice", view="users"):
        def edit(method, **values):
            transactions = [{"type": kind, "value": value} for kind, value in values.items()]
            return self.call(method, login, transactions=transactions)["object"]["phid"]

        fields = {"vcs": "git", "name": callsign.title(), "callsign": callsign, "view": view}
        repository = edit("diffusion.repository.edit", **fields)
        if uri:
            edit("diffusion.uri.edit", repository=repository, uri=uri, io="observe")
        return repository

    def upload(self, patch, login="bob"):
        return self.call("differential.createrawdiff", login, diff=patch)

    def create(self, patch=None, login="bob", **fields):
        diff = self.upload(patch or adding("new.txt"), login)
        changes = {"update": diff["phid"], "title": "Title", "testPlan": "Ran it.", **fields}
        return self.edit(None, changes, login)["object"]["id"]

    def update(self, number, patch, login="bob"):
        self.edit(number, {"update": self.upload(patch, login)["phid"]}, login)

    def revisions(self):
        """The fields of each, oldest first, with its id, PHID and reviewers."""
        found = self.call("differential.revision.search", attachments={"reviewers": True})["data"]
        return [
            {**each["fields"], **each["attachments"]["reviewers"], **each} for each in found[::-1]
        ]

    def revision(self, number):
        return self.revisions()[number - 1]

    def status(self, number):
        return self.revision(number)["status"]["value"]

    def phid(self, name):
        """Of `@user`, `#project` or a revision's number."""
        if isinstance(name, int):
            return self.revision(name)["phid"]
        return self.call("phid.lookup", names=[name])[name]["phid"]

    def reviewers(self, number):
        """The status of each, by name."""
        known = self.call("phid.lookup", names=["@alice", "@bob", "@carol", "#gpu"])
        names = {found["phid"]: found["name"] for found in known.values()}
        return {names[r["reviewerPHID"]]: r["status"] for r in self.revision(number)["reviewers"]}

    def diffs(self, number):
        """Oldest first."""
        found = self.call("differential.querydiffs", revisionIDs=[number])
        return sorted(found.values(), key=lambda diff: int(diff["id"]))

    def patch(self, number):
        return self.call("differential.getrawdiff", diffID=self.diffs(number)[-1]["id"])

    def comments(self, number):
        found = self.call("transaction.search", objectIdentifier=f"D{number}")["data"]
        return [comment["content"]["raw"] for each in found[::-1] for comment in each["comments"]]

    def edges(self):
        """Each (child, parent), by number."""
        numbers = {revision["phid"]: revision["id"] for revision in self.revisions()}
        found = self.call("edge.search", sourcePHIDs=list(numbers), types=["revision.parent"])
        return {(numbers[e["sourcePHID"]], numbers[e["destinationPHID"]]) for e in found["data"]}


@pytest.fixture(name="phabricator")
def phabricator_fixture(sandbox):
    with PhabricatorWebsite(sandbox) as website:
        yield website


def ask_for_revisions(person):
    """Configure the trunk, from a branch that then starts there."""
    person.set_up(_configure_trunk)


def _configure_trunk(person):
    person.commit("Configure", {".stacktool.toml": '[revisions]\nsource = "phabricator"\n'})
    person.git("push", "origin", "HEAD:main")
