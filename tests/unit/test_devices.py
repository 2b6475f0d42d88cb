"""Detection, against a stub nvidia-smi and made-up /sys and /dev trees."""

import pytest

from stacktool.ci.executors.devices import detect, showing_only

LISTING = """\
GPU 0: NVIDIA H100 (UUID: GPU-aa11)
GPU 1: NVIDIA H100 (UUID: GPU-aa22)
GPU 2: NVIDIA A100 (UUID: GPU-bb33)
  MIG 3g.20gb     Device  0: (UUID: MIG-cc44)
  MIG 3g.20gb     Device  1: (UUID: MIG-dd55)
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def ids(root, accelerator, **env):
    return [device.id for device in detect({"PATH": str(root), **env}, root)[accelerator]]


def stub_nvidia_smi(root, listing, status=0):
    write(root / "nvidia-smi", f"#!/bin/sh\nprintf '{listing}'\nexit {status}\n").chmod(0o755)


def test_a_plain_machine_has_nothing(tmp_path):
    assert detect({"PATH": str(tmp_path)}, tmp_path) == {"cuda": [], "rocm": [], "tpu": []}


def test_nvidia_smi_without_a_driver_finds_nothing(tmp_path):
    stub_nvidia_smi(tmp_path, "NVIDIA-SMI has failed", status=9)
    assert ids(tmp_path, "cuda") == []


def test_a_partitioned_card_counts_as_its_slices(tmp_path):
    stub_nvidia_smi(tmp_path, LISTING)
    assert ids(tmp_path, "cuda") == ["GPU-aa11", "GPU-aa22", "MIG-cc44", "MIG-dd55"]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("", []),
        ("-1", []),
        ("1, 0", ["GPU-aa22", "GPU-aa11"]),
        ("1,9,0", ["GPU-aa22"]),
        ("GPU-aa2,MIG-dd55", ["GPU-aa22", "MIG-dd55"]),
        ("GPU-aa", []),
        ("0,0", ["GPU-aa11"]),
    ],
)
def test_cuda_visible_devices_is_obeyed(tmp_path, visible, expected):
    stub_nvidia_smi(tmp_path, LISTING)
    assert ids(tmp_path, "cuda", CUDA_VISIBLE_DEVICES=visible) == expected


def test_a_cards_file_is_found_by_its_uuid(tmp_path):
    stub_nvidia_smi(tmp_path, LISTING)
    for bus, uuid, minor in ((1, "GPU-aa11", 5), (2, "GPU-bb33", 0)):
        facts = f"GPU UUID: \t {uuid}\nBus Type: \t PCIe\nDevice Minor: \t {minor}\n"
        write(tmp_path / f"proc/driver/nvidia/gpus/0000:0{bus}:00.0/information", facts)
    found = detect({"PATH": str(tmp_path)}, tmp_path)["cuda"]
    cards = [[file for file in device.files if file[-1].isdigit()] for device in found]
    assert cards == [["/dev/nvidia5"], ["/dev/nvidia1"], ["/dev/nvidia0"], ["/dev/nvidia0"]]


@pytest.fixture
def amd(tmp_path):
    """A CPU, three cards, and a fourth that this container was not given."""
    nodes = tmp_path / "sys/class/kfd/kfd/topology/nodes"
    write(tmp_path / "dev/kfd")
    write(nodes / "0/properties", "cpu_cores_count 64\nsimd_count 0\ndrm_render_minor 0\n")
    for node in (2, 3, 9, 10):
        facts = f"simd_count 416\ngfx_target_version 90010\ndrm_render_minor {128 + node}\n"
        write(nodes / f"{node}/properties", f"{facts}unique_id {node}\n")
        if node != 3:
            write(tmp_path / f"dev/dri/renderD{128 + node}")
    return tmp_path


def test_rocm_cards_come_from_the_topology(amd):
    assert ids(amd, "rocm") == [f"GPU-{node:016x}" for node in (2, 9, 10)]
    (amd / "dev/kfd").unlink()
    assert ids(amd, "rocm") == []


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
def test_hip_counts_among_the_cards_that_rocr_shows(amd, variable):
    env = {"PATH": str(amd), "ROCR_VISIBLE_DEVICES": "1,2", variable: "1"}
    (card,) = detect(env, amd)["rocm"]
    assert card.name == "AMD gfx90a"
    assert showing_only([card]) == {
        "ROCR_VISIBLE_DEVICES": "2",
        "HIP_VISIBLE_DEVICES": "0",
        "CUDA_VISIBLE_DEVICES": "0",
    }
    assert card.files == ("/dev/kfd", "/dev/dri/renderD138")
    assert showing_only([card], is_isolated=True)["ROCR_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize("nodes", [("accel0", "accel1"), ("vfio/5", "vfio/6")])
def test_tpu_chips_need_a_pci_id_and_a_device_node(tmp_path, nodes):
    for slot, model in (
        (4, "0x0042"),
        (5, "0x0063"),
        (6, "0x0063"),
    ):  # The first is a network card.
        function = tmp_path / f"sys/bus/pci/devices/0000:00:0{slot}.0"
        write(function / "vendor", "0x1ae0\n")
        write(function / "device", f"{model}\n")
        (function / "iommu_group").symlink_to(f"../../../../kernel/iommu_groups/{slot}")
    assert ids(tmp_path, "tpu") == []

    for node in nodes:
        write(tmp_path / "dev" / node)
    assert ids(tmp_path, "tpu") == ["0000:00:05", "0000:00:06"]
    (chip,) = detect({"PATH": str(tmp_path), "TPU_VISIBLE_CHIPS": "1"}, tmp_path)["tpu"]
    assert (chip.name, showing_only([chip])["TPU_VISIBLE_CHIPS"]) == ("TPU v5e", "1")
    assert chip.files == ("/dev/accel1", "/dev/vfio/vfio", "/dev/vfio/6")
