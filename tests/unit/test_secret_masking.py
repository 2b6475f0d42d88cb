"""All the secrets here are made up."""

import base64
import html
import json
from urllib.parse import quote

import pytest

from stacktool.bot.failures import about_failure, refusal
from stacktool.ci.executors.junit import outcome_of
from stacktool.ci.executors.output import LINE_BYTES, TAIL_BYTES, OutputRelay, tail_of
from stacktool.errors import RemoteError
from stacktool.git.runner import without_credentials
from stacktool.model.secrets import SecretMask

PASSWORD = 'Zq7"Zq8 Zq9/Zq0&Zq1+Zq2Zq3Zq4'
TOKEN = "ghp_" + "Zq5" * 12
MASK = SecretMask({"DB_PASSWORD": PASSWORD, "LICENCE": "Zq-first-line\nZq-second-line"})
KEY = "\n".join(
    ["-----BEGIN RSA PRIVATE KEY-----", *["Zq6/" * 16] * 5, "-----END RSA PRIVATE KEY-----"]
)
each_secret = pytest.mark.parametrize("secret", [PASSWORD, TOKEN], ids=["passed", "shape"])


def shown(output, size=1 << 16):
    lines, raw = [], output.encode()
    relay = OutputRelay(lines.append, MASK)
    for start in range(0, len(raw), size):
        relay.feed(raw[start : start + size])
    relay.finish()
    return "\n".join(lines), relay.tail


@pytest.mark.parametrize(
    ("output", "masked"),
    [
        (f"a {PASSWORD} b", "a *** b"),
        (f"{PASSWORD[:9]}\x1b[31m{PASSWORD[9:]}.", "***."),
        (json.dumps([PASSWORD]), '["***"]'),
        (f"GET /{quote(PASSWORD, safe='')}/", "GET /***/"),
        (f"assert '{PASSWORD[:12]}...{PASSWORD[-13:]}' == ''", "assert '***...***' == ''"),
        (f"assert '{TOKEN[:12]}...{TOKEN[-13:]}' == ''", "assert '***' == ''"),
        ("E  Zq-first-line\nE  Zq-second-line", "E  ***\nE  ***"),
        (f"https://{TOKEN}@example.com/r", "https://***@example.com/r"),
        (f"next=x-access-token%3A{TOKEN}%40host", "next=x-access-token%3A***%40host"),
        ("https://me:Zq@Zq@example.com/r", "https://me:***@example.com/r"),
        (
            "https://example.com/?a=1&access_token=ZqZqZqZq&b",
            "https://example.com/?a=1&access_token=***&b",
        ),
        ("{'Authorization': 'Basic ZqZqZqZq'}", "{'Authorization': 'Basic ***'}"),
        (f"hf_{'Zq' * 17} AKIA{'ZQ' * 8} eyJ{'ZqZqZqZq.' * 2}Zq", "*** *** ***"),
        (
            f"{KEY}\n/usr/local/cuda/include",
            KEY.replace("Zq6/" * 16, "***") + "\n/usr/local/cuda/include",
        ),
        (f"<p>{html.escape(PASSWORD)}</p>", "<p>***</p>"),
        (f"| {PASSWORD[:15]} |\n| {PASSWORD[15:]} |", "| *** |\n| *** |"),
        (f"is {PASSWORD[:22]}\n{PASSWORD[22:]} here", "is ***\n*** here"),
        (f"'{PASSWORD[:7]}[15 chars]{PASSWORD[-7:]}' != ''", "'***[15 chars]***' != ''"),
        (f"is {PASSWORD[:8]}\N{HORIZONTAL ELLIPSIS} ", "is ***\N{HORIZONTAL ELLIPSIS} "),
        ("?to=https%3A%2F%2Fme%3AZq%21Zq%40host", "?to=https%3A%2F%2Fme%3A***%40host"),
        ("/blob?a=1&amp;sig=ZqZqZqZq", "/blob?a=1&amp;sig=***"),
    ],
    ids=range(21),
)
def test_a_secret_is_masked_however_it_is_printed_and_split(output, masked):
    assert shown(output) == shown(output, size=1) == (masked, masked.rstrip())


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_passed_secret_is_masked_in_base64(user, encode):
    secret = "Zq???~~~Zq???~~~Zq"
    masked = SecretMask({"LICENCE": secret})(encode(f"{user}{secret}\n".encode()).decode())

    assert "***" in masked
    assert len(masked) < 16


@pytest.mark.parametrize(
    "line",
    [
        "E   assert API_KEY = value, token = next(tokens), max_tokens=128, password == ''",
        "ssh://git@example.com/r a:b@c task-runs-the-whole-suite-twice test_hf_model_loads",
        "Bearer authentication failed; Authorization: header required",
    ],
)
def test_ordinary_output_stays_readable(line):
    assert shown(line) == (line, line)


@pytest.mark.parametrize(
    "name",
    [
        "docker://ubuntu:22.04@sha256:abcd",
        "oras://a-very-long-name-of-an-image:1@sha512:abcd",
        "docker%3A%2F%2Fubuntu%3A22.04%40sha256%3Aabcd",
        "ghcr.io/acme/sk-learn-cuda12-nightly-build:1",
        "dist/highs_solver_cuda12_nightly.whl",
        "abfss://nightly-kernel-builds-cuda@acme.example/a",
        "ssh://nightly-kernel-builder-cuda@host/a",
        f"cache/npm_{'0f' * 32}",
    ],
)
def test_the_name_of_an_image_or_artifact_is_not_taken_for_a_token(name):
    assert MASK.only_certain(name) == MASK(name) == name


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("docker://me:ZqZq@host/a:1@sha256:abcd", "docker://me:***@host/a:1@sha256:abcd"),
        ("docker://me:ZqZq@host:1@sha256:abcd", "docker://me:***@host:1@sha256:abcd"),
        (f"sk-proj-{'Zq5-' * 9}", "***"),
        (f"sk-or-v1-{'0f' * 32}", "***"),
        ("sk-lf-00000000-0000-0000-0000-000000000000", "***"),
        (rf"'a\n{TOKEN}'", r"'a\n***'"),
    ],
    ids=range(6),
)
def test_a_secret_that_resembles_such_a_name_is_masked(text, masked):
    assert MASK.only_certain(text) == masked


def test_every_passed_value_is_masked_but_paths_and_short_settings():
    passed = {"CUDA_HOME": "/usr/local/cuda", "BUILD": "Release", "REGISTRY": "registry.example"}
    mask = SecretMask(passed | {"HF_TOKEN": "ZqZqZq"})
    line = "/usr/local/cuda Release registry.example ZqZqZq"

    assert mask(line) == "/usr/local/cuda Release *** ***"
    assert mask.only_certain(line) == "/usr/local/cuda Release registry.example ***"


@each_secret
def test_no_limit_on_output_leaves_part_of_a_secret(secret):
    for inside in range(1, len(secret)):
        long_line = " " * (LINE_BYTES - inside) + secret
        assert "Z" not in "".join(shown(long_line, size=500))
        log = f"{secret}\n".ljust(TAIL_BYTES + inside - 3, "\n") + "end"
        assert tail_of(log.encode()[-TAIL_BYTES:], MASK).strip() == "end"


def test_a_private_key_whose_start_was_cut_off_is_masked():
    assert "Zq" not in tail_of(KEY[100:].encode())


@each_secret
def test_no_part_of_a_secret_is_in_a_failure_s_name_or_excerpt(secret):
    text = secret.replace("&", "&amp;").replace('"', "&quot;")
    long_name, filler = "n" * 290 + text, "c" * 990
    cases = f"""<testcase name="{long_name}"><failure message="a b {filler}{text}"/></testcase>
        <testcase name="login[{text}]"><failure>{text}{filler}</failure></testcase>"""

    failures = outcome_of(
        False, [f"<testsuite>{cases}</testsuite>".encode()], 0, mask=MASK
    ).failures

    assert failures[1].name == "login[***]"
    assert "Z" not in str(failures)


def test_a_password_with_an_at_sign_is_left_out_of_a_remote_s_url():
    assert without_credentials("https://me:Zq@Zq@host/o/r@1") == "https://host/o/r@1"


def test_the_bot_masks_a_token_in_an_error_that_it_quotes():
    error = RemoteError(f"The hook declined: {TOKEN} has expired.")

    for answer in (refusal(error), about_failure(error, 1)):
        assert "The hook declined: *** has expired." in answer.text
