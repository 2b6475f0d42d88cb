import pytest

from stacktool.errors import ConfigError
from stacktool.model.settings.config import parse_config

EVERY_SETTING = """
version = 1
revisions.source = "pull-request"
platforms.rocm = { cpp = "defined(HIP)", jinja = "hip", python = "HIP" }

[land]
approvals = 2
stale_approvals = "keep"
via = "push"
message = "plain"
rules = [{ name = "gpu", paths = ["*.cu"], approvers = ["acme/gpu"], checks = ["lint"] }]

[ci.lanes.gpu]
accelerator = "cuda"
executor = "local"
paths = ["*.cu"]
inputs = ["**"]
run = "make"
timeout_minutes = 5
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_setting_is_accepted_however_the_file_was_saved(encoding, newline):
    raw = EVERY_SETTING.replace("\n", newline).encode(encoding)

    config = parse_config(raw, "file")

    assert (config.revision_source, config.approvals, config.via) == ("pull-request", 2, "push")
    assert config.keep_stale_approvals
    assert (config.path_rules[0].checks, config.platforms["rocm"]["jinja"]) == (("lint",), "hip")
    assert (config.lanes["gpu"].run, config.lanes["gpu"].timeout_minutes) == ("make", 5)


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (b"[land", "not valid TOML"),
        (b"x = " + b"[" * 5000, "not valid TOML"),
        (b"# caf\xe9", "not UTF-8"),
        (b"#" * (1 << 20) + b"\n", "1 MiB"),
        (b"[lnad]", "Did you mean land?"),
        (b"approvals = 1", "Did you mean land.approvals?"),
        (b"[ci.lanes.gpu]\nexecuter = 'local'", "Did you mean ci.lanes.gpu.executor?"),
        (b"zzz = 1", "Known keys here"),
        (b"land = 1", "land must be a table"),
        (b"[land.rules]", "[[land.rules]]"),
        (b"land.approvals = true", "whole number"),
        (b"land.approvals = -1", "0 or more"),
        (b"land.via = 'fax'", '"auto" or "push"'),
        (b"version = 2", "newer stacktool"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(raw, words):
    with pytest.raises(ConfigError) as caught:
        parse_config(raw, "file")

    assert words in caught.value.message
