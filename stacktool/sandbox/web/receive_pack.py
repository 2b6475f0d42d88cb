"""Just enough of git's push protocol to refuse single refs in GitHub's words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stacktool.sandbox.forge.push_rules import Rejection
from stacktool.sandbox.forge.ref_updates import RefChange

FLUSH = b"0000"
_REPORT_BAND, _MESSAGE_BAND = b"\1", b"\2"
_BAND_SIZE = 65_000


@dataclass(frozen=True)
class PushRequest:
    """The body of a `git-receive-pack` request."""

    shallow_lines: list[bytes]
    commands: list[bytes]
    capabilities: list[bytes]
    options_and_pack: bytes

    @classmethod
    def parse(cls, body: bytes) -> "PushRequest":
        """Raises ValueError if this is not what git sends."""
        lines, rest = _read_section(body)
        shallow_lines = [line for line in lines if line.startswith(b"shallow ")]
        commands = [line.partition(b"\0") for line in lines[len(shallow_lines) :]]
        capabilities = commands[0][2].split() if commands else []
        request = cls(shallow_lines, [command for command, _, _ in commands], capabilities, rest)
        for command in request.commands:
            _parse_command(command)
        return request

    @property
    def updates(self) -> list[RefChange]:
        return [_parse_command(command) for command in self.commands]

    @property
    def is_atomic(self) -> bool:
        return b"atomic" in self.capabilities

    @property
    def pack(self) -> bytes:
        if b"push-options" in self.capabilities:
            return _read_section(self.options_and_pack)[1]
        return self.options_and_pack

    def without(self, refs: Mapping[str, Rejection]) -> bytes | None:
        """The body of the same push less these refs, or None if nothing is left."""
        kept = [command for command in self.commands if _parse_command(command).ref not in refs]
        if not kept:
            return None
        kept[0] += b"\0" + b" ".join(self.capabilities)
        return section([*self.shallow_lines, *kept]) + self.options_and_pack

    def report(self, rejections: Mapping[str, Rejection], reply_to_rest: bytes | None) -> bytes:
        """Git's own reply about the other refs, if there were any, with the rejections added."""
        has_bands = b"side-band-64k" in self.capabilities
        report = reply_to_rest or section([b"unpack ok\n"])
        if reply_to_rest and has_bands:
            packets = _read_section(reply_to_rest)[0]
            report = b"".join(packet[1:] for packet in packets if packet[:1] == _REPORT_BAND)
        refusals = [_encode(f"ng {ref} {each.reason}\n") for ref, each in rejections.items()]
        report = section([*_read_section(report)[0], *refusals])
        if not has_bands:
            return report
        messages = _encode("".join(each.explanation for each in rejections.values()))
        return section([*_in_band(_MESSAGE_BAND, messages), *_in_band(_REPORT_BAND, report)])


def _parse_command(command: bytes) -> RefChange:
    old, new, ref = command.decode(errors="surrogateescape").rstrip("\n").split(" ", 2)
    return RefChange(ref, old if int(old, 16) else None, new if int(new, 16) else None)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _read_section(data: bytes) -> tuple[list[bytes], bytes]:
    """The packets up to the first flush, and whatever follows it."""
    packets, start = [], 0
    while length := int(data[start : start + 4], 16):
        if length < 4:
            raise ValueError("bad packet length")
        packets.append(data[start + 4 : start + length])
        start += length
    return packets, data[start + 4 :]


def section(packets: Iterable[bytes]) -> bytes:
    return b"".join(b"%04x%s" % (len(packet) + 4, packet) for packet in packets) + FLUSH


def _in_band(band: bytes, data: bytes) -> list[bytes]:
    return [band + data[start : start + _BAND_SIZE] for start in range(0, len(data), _BAND_SIZE)]
