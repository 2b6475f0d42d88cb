"""Restores what the first release stored, from the files in tests/scenarios/released/.

Each file is a dump of the sandbox and of Alice's clone after a run of commit b170fd2. Never edit
one to make a test pass: users have this data. A new format gets a new file beside the old one.
"""

import hashlib
import re
import sqlite3
import time
import zlib
from contextlib import closing
from pathlib import Path

import yaml

_FOLDER = Path(__file__).parent.parent / "scenarios/released"
_OID = re.compile(r"\b[0-9a-f]{40}\b")
_RECORD = re.compile(r'^\{"version": 1, .*', re.MULTILINE)
_TIMESTAMP = re.compile(r"(?<=: )1\d{9}(?=\.)")


def restore(person, name):
    _Dump(person, yaml.safe_load((_FOLDER / f"{name}.yaml").read_text())).restore()


def restore_bot_database(folder):
    """As if the server had stopped just now."""
    folder.mkdir()
    with closing(sqlite3.connect(folder / "deliveries.sqlite")) as database:
        database.executescript((_FOLDER / "deliveries.sql").read_text())
        (last,) = database.execute("SELECT max(received) FROM deliveries").fetchone()
        database.executescript(f"""
            UPDATE deliveries SET received = received + {time.time() - last};
            UPDATE repositories SET heard = heard + {time.time() - last};
            UPDATE jobs SET created = created + {time.time() - last};
        """)


class _Dump:
    """The sandbox's port, the comments' ids and the time differ from the recorded run's.

    So those are replaced in every text, and with them the ids of the commits that hold them.
    """

    def __init__(self, person, data):
        self._person, self._github, self._data = person, person.github, data
        self._age = int(time.time()) - data["recorded_at"]
        self._replacements = {data["host"]: self._github.sandbox.host}
        self._oids = {}

    def restore(self):
        # An `orig` may name a comment, which needs a PR, whose body names the `orig`.
        refs = self._data["remote_refs"]
        self._push({ref: oid for ref, oid in refs.items() if not ref.endswith("/orig")})
        for number, pull in enumerate(self._data.get("pulls", []), 1):
            self._open(number, pull)
        self._push(refs)
        for status in self._data.get("statuses", []):
            commit, login = self._translate(status.pop("commit")), status.pop("login")
            self._github.rest("POST", f"statuses/{commit}", login, **status)
        self._restore_clone()

    def _push(self, refs):
        self._person.git("push", "origin", *(f"+{self._translate(refs[r])}:{r}" for r in refs))

    def _open(self, number, pull):
        rest = self._github.rest
        rest("POST", "pulls", "alice", **{key: pull[key] for key in ("title", "head", "base")})
        for old in pull["comments"]:
            self._github.sandbox.advance_clock(2)
            body = self._translate(old["body"])
            new = rest("POST", f"issues/{number}/comments", old["login"], body=body)
            self._replacements[old["node_id"]] = new["node_id"]
            for prefix in ("comment-id: ", "#issuecomment-"):
                self._replacements[f"{prefix}{old['id']}"] = f"{prefix}{new['id']}"
        rest("PATCH", f"pulls/{number}", "alice", body=self._translate(pull["body"]))

    def _restore_clone(self):
        data, git = self._data, self._person.git
        updates = "".join(f"update {ref} {oid}\n" for ref, oid in data["local_refs"].items())
        git("update-ref", "--stdin", stdin=self._translate(updates).encode())
        git("symbolic-ref", "HEAD", data["head"])
        for key, value in data.get("config", {}).items():
            git("config", key, value)
        self._person.write({name: self._translate(text) for name, text in data["files"].items()})
        git("update-index", "--index-info", stdin=self._translate(data["index"]).encode())
        git("update-index", "-q", "--unmerged", "--refresh")

    def _translate(self, text):
        """Also writes the objects that the text names into the clone."""
        names = "|".join(map(re.escape, self._replacements))
        text = re.sub(names, lambda match: self._replacements[match[0]], text)
        return _OID.sub(lambda match: self._new_oid(match[0]), text)

    def _new_oid(self, oid):
        for kind in ("commit", "tree", "blob"):
            if oid in self._data[f"{kind}s"] and oid not in self._oids:
                text = self._translate(self._data[f"{kind}s"][oid])
                self._oids[oid] = self._write_object(kind, self._encode(kind, text))
        return self._oids.get(oid, oid)

    def _encode(self, kind, text):
        if kind == "tree":
            entries = re.findall(r"0?(\d+) \w+ (\w+)\t(.*)", text)
            return b"".join(f"{m} {name}\0".encode() + bytes.fromhex(o) for m, o, name in entries)
        return _RECORD.sub(lambda record: self._make_recent(record[0]), text).encode()

    def _make_recent(self, record):
        """Leases, results and suspensions expire."""
        return _TIMESTAMP.sub(lambda seconds: str(int(seconds[0]) + self._age), record)

    def _write_object(self, kind, content):
        stored = f"{kind} {len(content)}\0".encode() + content
        oid = hashlib.sha1(stored).hexdigest()
        path = f".git/objects/{oid[:2]}/{oid[2:]}"
        if not (self._person.path / path).exists():
            self._person.write({path: zlib.compress(stored)})
        return oid
