"""Finding this machine's accelerators, and reserving some of them for each job.

A reservation is a `flock`, so it holds across threads, processes and users, and the kernel releases
it however its holder ends.
"""

import contextlib
import fcntl
import os
import random
import re
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# What a job that was given no GPU sees, so that it cannot disturb one that was.
NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}

_NVIDIA_SMI_SECONDS = 30
_NVIDIA_GPU = re.compile(r"GPU (\d+): (.+) \(UUID: (GPU-[\w-]+)\)")
_NVIDIA_SLICE = re.compile(r"\s+MIG (\S+)\s+Device\s+\d+: \(UUID: (MIG-[\w/-]+)\)")
_NVIDIA_MINOR = re.compile(r"\A(?>.*?GPU UUID:)\s++(\S++).*?Device Minor:\s++(\d+)", re.DOTALL)
_NVIDIA_FILES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/dxg")
_GOOGLE_VENDOR = "0x1ae0"
_TPU_MODELS = {
    "0x0027": "TPU v2/v3",
    "0x005e": "TPU v4",
    "0x0062": "TPU v5p",
    "0x0063": "TPU v5e",
    "0x006f": "TPU v6e",
    "0x0076": "TPU7x",
}
_TPU_SHAPES = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1", 8: "2,4,1"}
_RETRY_SECONDS = 0.2


class Device(NamedTuple):
    """One GPU, MIG slice or TPU chip."""

    accelerator: str
    number: int
    id: str  # the same in every process, whatever is visible to it
    name: str
    files: tuple[str, ...] = ()  # those in /dev that a job needs to use it


def detect(env: Mapping[str, str], root: Path = Path("/")) -> Mapping[str, Sequence[Device]]:
    """The usable devices of each accelerator. `root` holds `sys`, `proc` and `dev`."""
    return {kind: find(kind, env, root) for kind in ("cuda", "rocm", "tpu")}


def find(accelerator: str, env: Mapping[str, str], root: Path = Path("/")) -> list[Device]:
    if accelerator == "cuda":
        return _visible(_cuda(env, root), env.get("CUDA_VISIBLE_DEVICES"))
    if accelerator == "rocm":
        # HIP numbers the devices that the runtime below it lets through.
        below = _visible(_rocm(root), env.get("ROCR_VISIBLE_DEVICES"))
        renumbered = {device._replace(number=n): device for n, device in enumerate(below)}
        wanted = env.get("HIP_VISIBLE_DEVICES", env.get("CUDA_VISIBLE_DEVICES"))
        return [renumbered[device] for device in _visible(list(renumbered), wanted)]
    if accelerator == "tpu":
        return _visible(_tpu(root), env.get("TPU_VISIBLE_CHIPS") or env.get("TPU_VISIBLE_DEVICES"))
    return []


def showing_only(devices: Sequence[Device], *, is_isolated: bool = False) -> dict[str, str]:
    """The variables that confine a command to these devices, which are of one kind."""
    numbers = ",".join(str(device.number) for device in devices)
    if devices[0].accelerator == "cuda":
        # By id, since CUDA and nvidia-smi may number the cards differently.
        return {"CUDA_VISIBLE_DEVICES": ",".join(device.id for device in devices)}
    if devices[0].accelerator == "rocm":
        all_of_those = ",".join(map(str, range(len(devices))))
        hip = dict.fromkeys(("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"), all_of_those)
        # The runtime numbers only the cards whose files it can open.
        return {"ROCR_VISIBLE_DEVICES": all_of_those if is_isolated else numbers, **hip}
    # Without the bounds, libtpu takes the whole host.
    return {
        "TPU_VISIBLE_CHIPS": numbers,
        "TPU_PROCESS_BOUNDS": "1,1,1",
        "TPU_CHIPS_PER_PROCESS_BOUNDS": _TPU_SHAPES.get(len(devices), f"1,{len(devices)},1"),
    }


def _visible(devices: list[Device], wanted: str | None) -> list[Device]:
    """Filter by a *_VISIBLE_DEVICES list: numbers or id prefixes, up to the first bad entry."""
    if wanted is None:
        return devices
    chosen: list[Device] = []
    for entry in map(str.strip, wanted.split(",")):
        is_id = entry.startswith(("GPU-", "MIG-"))
        matches = [
            device
            for device in devices
            if (
                device.id.lower().startswith(entry.lower())
                if is_id
                else entry == str(device.number)
            )
        ]
        if not matches or (is_id and len(matches) > 1):
            break
        chosen += matches
    return list(dict.fromkeys(chosen))


def _cuda(env: Mapping[str, str], root: Path) -> list[Device]:
    try:
        listing = subprocess.run(
            ["nvidia-smi", "-L"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_NVIDIA_SMI_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    # The status is ignored: one broken card makes it fail, and the others are still listed.
    devices: list[Device] = []
    card, minors = None, _nvidia_minors(root)
    for line in listing.decode(errors="replace").splitlines():
        if found := _NVIDIA_GPU.match(line):
            files = (*_NVIDIA_FILES, f"/dev/nvidia{minors.get(found[3], found[1])}")
            card = Device("cuda", int(found[1]), found[3], found[2], files)
            devices.append(card)
        elif card and (found := _NVIDIA_SLICE.match(line)):
            if card in devices:
                devices.remove(card)  # A partitioned card is usable only through its slices.
            name, with_caps = f"{card.name} MIG {found[1]}", (*card.files, "/dev/nvidia-caps")
            devices.append(card._replace(id=found[2], name=name, files=with_caps))
    return devices


def _nvidia_minors(root: Path) -> dict[str, str]:
    """By UUID, the number of each card's file, which need not be its number in nvidia-smi."""
    cards = map(_read, (root / "proc/driver/nvidia/gpus").glob("*/information"))
    return dict(pair for card in cards for pair in _NVIDIA_MINOR.findall(card))


def _rocm(root: Path) -> list[Device]:
    if not (root / "dev/kfd").exists():
        return []
    devices: list[Device] = []
    nodes = (root / "sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    for node in sorted(nodes, key=lambda node: (len(node.name), node.name)):
        pairs = re.findall(r"^(\w+) (\d+)$", _read(node / "properties"), re.MULTILINE)
        facts = {name: int(value) for name, value in pairs}
        render = f"renderD{facts.get('drm_render_minor')}"
        # CPUs are nodes too, and a container sees the nodes of cards that it was not given.
        if facts.get("simd_count") and (root / "dev/dri" / render).exists():
            version, serial = facts.get("gfx_target_version", 0), facts.get("unique_id")
            name = f"AMD gfx{version // 10_000}{version // 100 % 100:x}{version % 100:x}"
            identity = f"GPU-{serial:016x}" if serial else render
            if any(device.id == identity for device in devices):
                identity = render  # The partitions of one card can share its serial number.
            files = ("/dev/kfd", f"/dev/dri/{render}")
            devices.append(Device("rocm", len(devices), identity, name, files))
    return devices


def _tpu(root: Path) -> list[Device]:
    chips: dict[str, Device] = {}
    for function in sorted((root / "sys/bus/pci/devices").glob("*")):
        if _read(function / "vendor") != _GOOGLE_VENDOR:
            continue
        # Older chips have a driver of their own; newer ones are reached through VFIO.
        group = (function / "iommu_group").resolve().name
        is_reachable = any(root.glob("dev/accel[0-9]*")) or (root / "dev/vfio" / group).exists()
        if is_reachable and (model := _TPU_MODELS.get(_read(function / "device"))):
            slot, number = function.name.rpartition(".")[0], len(chips)
            chip = chips.get(slot) or Device("tpu", number, slot, model, (f"/dev/accel{number}",))
            files = dict.fromkeys([*chip.files, "/dev/vfio/vfio", f"/dev/vfio/{group}"])
            chips[slot] = chip._replace(files=tuple(files))
    return list(chips.values())


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def lock_folder(env: Mapping[str, str]) -> Path:
    # Not TMPDIR, which differs between the users who share the devices.
    return Path(env.get("STACKTOOL_DEVICE_LOCKS") or "/tmp/stacktool-devices")


@contextlib.contextmanager
def reserve(
    devices: Sequence[Device],
    count: int,
    folder: Path,
    cancelled: threading.Event,
    on_wait: Callable[[], None],
) -> Iterator[Mapping[Device, int]]:
    """Waits for `count` devices and yields each with its lock's descriptor; none if cancelled."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    has_waited = False
    while not cancelled.is_set():
        # All or none, so that two jobs never each hold half of what the other needs.
        with contextlib.ExitStack() as locks:
            held: dict[Device, int] = {}
            for device in devices:
                lock = _open_lock(folder / f"{device.accelerator}-{device.id.replace('/', '-')}")
                if not _try_lock(lock):
                    os.close(lock)
                    continue
                locks.callback(os.close, lock)
                held[device] = lock
                if len(held) == count:
                    yield held
                    return
        if not has_waited:
            has_waited = True
            on_wait()
        cancelled.wait(random.uniform(0, _RETRY_SECONDS))
    yield {}


def _open_lock(path: Path) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        lock = os.open(path, flags | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, flags)
    os.fchmod(lock, 0o444)  # Whatever the umask, other users must be able to open it.
    return lock


def _try_lock(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
