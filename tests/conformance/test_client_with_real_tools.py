"""stacktool beside unmodified git-lfs and ssh-keygen."""

import subprocess

from tests.conformance import tools


def test_lfs_objects_are_uploaded_for_new_and_updated_pull_requests(alice, clone_as):
    tools.on_path("git-lfs")
    alice.git("lfs", "install")
    alice.git("lfs", "track", "*.png")
    alice.git("add", ".gitattributes")
    alice.commit("A\n", {"a.png": b"first"})
    alice.submit()
    alice.amend({"a.png": b"second"})
    alice.commit("B\n", {"b.png": b"third"})
    alice.submit()

    carol = clone_as("carol")
    carol.check_out("gh/alice/2/orig")

    assert carol.git("show", "HEAD:a.png").startswith("version https://git-lfs")
    assert [(carol.path / name).read_bytes() for name in ("a.png", "b.png")] == [
        b"second",
        b"third",
    ]


def test_ssh_signatures_verify(alice, github, tmp_path):
    key = tmp_path / "key"
    subprocess.run([tools.on_path("ssh-keygen"), "-qN", "", "-t", "ed25519", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"alice@example.com {key.with_suffix('.pub').read_text()}")
    alice.git("config", "gpg.format", "ssh")
    alice.git("config", "user.signingKey", key)
    alice.git("config", "commit.gpgSign", "true")

    alice.submitted_stack("A", "B")

    trust = f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}"
    verdicts = github.git("-c", trust, "log", "--format=%G?", "--branches=gh/*", "^main")
    assert verdicts.split() == ["G"] * 6
