"""A made-up machine for the command: hwloc reads its topology from XML, and fake_machine.c plays NVML."""

import os
from pathlib import Path

from command import COMMAND

FAKE = Path(COMMAND).parent.parent / "lib/fake/libnvidia-ml.so.1"


def device(address: str, card: str = "") -> str:
    inner = f'<object type="OSDev" name="{card}" osdev_type="3"/>' if card else ""
    return f'<object type="PCIDev" pci_busid="0000:{address}:00.0" pci_type="0302 [10de:2330] [0000:0000] a1">{inner}</object>'


def bridge(*inner: str, host: bool = False) -> str:
    upstream = '"0-1"' if host else '"1-1" pci_busid="0000:01:00.0" pci_type="0604 [0000:0000] [0000:0000] 00"'
    return f'<object type="Bridge" bridge_type={upstream} depth="0" bridge_pci="0000:[00-ff]">{"".join(inner)}</object>'


def sets(cpus: str, nodes: int) -> str:
    return f'cpuset="{cpus}" complete_cpuset="{cpus}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'


def package(node: int, cpus: range, *inner: str) -> str:
    def mask(bits: int) -> str:
        return ",".join(f"{bits >> shift & 0xFFFFFFFF:#010x}" for shift in range(bits.bit_length() // 32 * 32, -1, -32))

    whole = sets(mask(sum(1 << cpu for cpu in cpus)), 1 << node)
    units = "".join(f'<object type="PU" os_index="{cpu}" {sets(mask(1 << cpu), 1 << node)}/>' for cpu in cpus)
    return f'<object type="Package" os_index="{node}" {whole}><object type="NUMANode" os_index="{node}" {whole}/>{units}{"".join(inner)}</object>'


def two_sockets(folder: Path) -> dict[str, str]:
    """GPU 0 shares a switch with mlx5_0, GPU 1 a host bridge, and GPU 2 a node. GPU 3's node has no real CPU."""
    switch = bridge(bridge(bridge(device("3b")), bridge(device("10", "mlx5_0")), bridge(bridge(bridge(device("11", "mlx5_1"))))))
    near = package(0, range(1000), bridge(switch, bridge(device("3c")), host=True), bridge(device("3d"), host=True))
    far = package(1, range(1000, 1001), bridge(device("3e"), host=True))
    every = "0x000001ff" + ",0xffffffff" * 31
    path = folder / "machine.xml"
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n<topology version="2.0">\n'
        f'<object type="Machine" os_index="0" {sets(every, 3)} allowed_cpuset="{every}" allowed_nodeset="0x3">{near}{far}</object>\n</topology>\n'
    )
    return {"HWLOC_XMLFILE": str(path), "CUPRUM_SIM_DEVICES": "4"}


def link(generation: int, width: int) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": str(FAKE.parent), "FAKE_LINK": f"{generation} {width}"}


SHORT_COPIES = {"LD_PRELOAD": str(FAKE), "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
