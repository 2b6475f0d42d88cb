import re

import yaml

from stacktool.model.config import parse_config


def test_init_writes_what_is_missing_and_never_overwrites(alice, github):
    alice.write({".github/workflows/stacktool-notice.yml": "ours"})

    assert github.traffic(lambda: alice.run("init", "--dry-run")) == []
    assert not (alice.path / ".stacktool.toml").exists()
    files = alice.run("init", "--json").json["files"]

    assert [file["action"] for file in files] == ["created", "kept", "created", "created"]
    assert (alice.path / files[1]["path"]).read_text() == "ours"
    assert "created" not in alice.run("init").out
    settings = (alice.path / ".stacktool.toml").read_bytes()
    assert parse_config(settings, "as written").lanes == {}
    assert len(parse_config(re.sub(rb"(?m)^# ", b"", settings), "turned on").lanes) == 4


def test_the_job_that_runs_a_prs_code_can_write_nothing(alice):
    alice.run("init")
    texts = {path.stem: path.read_text() for path in alice.path.glob(".github/workflows/*")}
    workflows = {name: yaml.safe_load(text) for name, text in texts.items()}
    jobs = [job for workflow in workflows.values() for job in workflow["jobs"].values()]
    lane = workflows["stacktool-lane"]["jobs"]["lane"]

    assert [workflow["permissions"] for workflow in workflows.values()] == [{}] * 3
    assert lane["permissions"] == {"contents": "read"}
    assert lane["steps"][0]["with"]["persist-credentials"] is False
    assert not re.search(r"secrets\.|github\.token", str(lane))
    assert not any("${{" in step.get("run", "") for job in jobs for step in job["steps"])
    assert "ci trigger --all --executor actions" in texts["stacktool-hook"]


def test_init_writes_through_no_link(alice, tmp_path):
    (alice.path / ".github").symlink_to(tmp_path)

    assert "not a plain folder" in alice.refused("init")
    assert not (alice.path / ".stacktool.toml").exists()
