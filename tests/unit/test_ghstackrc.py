import pytest

from stacktool.errors import ConfigError
from stacktool.github.ghstackrc import read_ghstack_settings

TEXT = "[ghstack]\nremote_name = upstream\nreviewer = zoë,\n  bob\n"


def read(folder, raw):
    (folder / ".ghstackrc").write_bytes(raw)
    return read_ghstack_settings(folder, {}, is_tracked=lambda path: False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    settings = read(tmp_path, TEXT.replace("\n", newline).encode(encoding))

    assert settings.values == {"remote_name": "upstream", "reviewer": "zoë,\nbob"}


def test_a_file_in_another_encoding_is_named_with_the_line(tmp_path):
    with pytest.raises(ConfigError, match=r"\.ghstackrc is not UTF-8 text: line 3"):
        read(tmp_path, TEXT.encode("latin-1"))
