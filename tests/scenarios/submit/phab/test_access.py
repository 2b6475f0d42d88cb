"""Where the Conduit token comes from, where it may go, and how failures are told."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.phabricator import phabricator_fixture  # noqa: F401

URL, TOKEN = "STACKTOOL_PHABRICATOR_URL", "STACKTOOL_PHABRICATOR_TOKEN"
REHEARSAL = ("phab", "export", "D1", "--dry-run", "--debug")


@pytest.fixture
def impostor():
    """A server on loopback that gives every request the same answer, and keeps their paths."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.paths.append(self.path)
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.status, server.body = [], 200, b""
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def save_token(home, url, token):
    (home / ".arcrc").write_text(json.dumps({"hosts": {f"{url}/api/": {"token": token}}}))


def test_the_trunk_names_the_server_and_arcrc_has_its_token(alice, bob, phabricator, sealed_home):
    phabricator.create()
    url, token = alice.env.pop(URL), alice.env.pop(TOKEN)
    arcconfig = {".arcconfig": json.dumps({"phabricator.uri": f"{url}/"})}
    alice.write(arcconfig)
    assert "does not say where" in alice.refused(*REHEARSAL, expect=2)

    bob.push_to_trunk("Use arc", arcconfig)
    save_token(sealed_home, url.replace("https", "http"), token)
    assert "No Conduit token" in alice.refused(*REHEARSAL, expect=2)
    (sealed_home / ".arcrc").write_text(f'{{"token": {token}')
    assert token not in alice.refused(*REHEARSAL, expect=2)
    save_token(sealed_home, url, token)
    assert "Title" in alice.run(*REHEARSAL).out


def test_no_file_in_the_repository_redirects_a_token(alice, bob, impostor, sealed_home):
    save_token(sealed_home, alice.env.pop(URL), alice.env[TOKEN])
    bob.push_to_trunk("Redirect", {".stacktool.toml": f'[revisions]\nurl = "{impostor.url}"\n'})

    assert f"counts only with {URL}" in alice.refused(*REHEARSAL, expect=2)
    assert impostor.paths == []


def test_a_rejected_token_is_never_shown(alice, sandbox):
    for token, reason in [("api-" + "x" * 28, "is not valid"), ("api-short", "wrong length")]:
        alice.env[TOKEN] = token
        result = alice.run(*REHEARSAL, "--json", expect=2)
        assert (result.json["error"]["kind"], reason in result.err) == ("auth", True)
        assert token not in result.out + result.err


def test_other_answers_than_conduits_are_explained(alice, impostor):
    alice.env[URL] = impostor.url
    refusal = {"result": None, "error_code": "ERR-CONDUIT-CORE", "error_info": alice.env[TOKEN]}
    for status, body, code, said, requests in [
        (307, "", 2, "redirects", 1),
        (404, "", 2, "is not Phabricator", 1),
        (503, "", 5, "HTTP 503", 3),
        (429, "", 5, "rate limit", 4),
        (200, "<html>", 5, "no Conduit reply", 3),
        (200, '{"result": 1, "error_code": null}', 5, "does not know", 1),
        (200, json.dumps(refusal), 5, "*** (ERR-CONDUIT-CORE)", 1),
    ]:
        impostor.paths, impostor.status, impostor.body = [], status, body.encode()
        assert said in alice.run(*REHEARSAL, expect=code).err
        assert impostor.paths == ["/api/differential.revision.search"] * requests


def test_a_proxy_is_used_and_a_bad_url_is_not_repeated(alice, impostor):
    alice.env |= {URL: "http://phabricator.invalid", "http_proxy": impostor.url}
    alice.run(*REHEARSAL, expect=5)
    assert impostor.paths[0] == "http://phabricator.invalid/api/differential.revision.search"

    alice.env[URL] = "https://me:secret@phabricator.invalid/"
    assert "secret" not in alice.run(*REHEARSAL, expect=2).err
