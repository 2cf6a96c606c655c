"""What the agent holds, as the kernel tells it, and whether that stays level."""

import contextlib
import json
import re
from collections import defaultdict, namedtuple
from pathlib import Path

from support.everprof import run
from support.processes import children_of

HASH_MAP_TYPES = "1", "5"  # an LRU map is meant to fill up

# By how much each may rise from the start to the end.
SLACK = {
    "daemon, KiB": 1024,
    "symbol child, KiB": 2048,
    "descriptors": 2,
    "child's descriptors": 0,
    "threads": 1,
    "children": 1,
    "memory mappings": 8,
    "BPF programs": 0,
    "BPF maps": 0,
    "BPF links": 0,
    "BPF hash entries": 16,
    "perf events": 0,
    "store, KiB": 512,
}

# The child is restarted as it fills its budget, so its floor says little.
CEILINGS = {"symbol child, KiB": 64 << 10, "children": 2}

Verdict = namedtuple("Verdict", "name early late peak is_level")


def anonymous_kib(pid):
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def descriptors_of(pid):
    """Pairs of what each leads to and its fdinfo."""
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.append((str(link.readlink()), Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()))
    return found


def hash_entries(infos):
    entries = 0
    for kind, number in set(re.findall(r"map_type:\s*(\d+)\n.*?map_id:\s*(\d+)", infos, re.DOTALL)):
        if kind in HASH_MAP_TYPES:
            dump = run("/usr/sbin/bpftool", "--json", "map", "dump", "id", number, status=None)
            entries += len(json.loads(dump.stdout)) if dump.returncode == 0 else 0
    return entries


def read_gauges(pid, store):
    descriptors, children = descriptors_of(pid), children_of(pid)
    infos = "".join(info for _, info in descriptors)
    gauges = {
        "daemon, KiB": anonymous_kib(pid),
        "descriptors": len(descriptors),
        "threads": len(list(Path(f"/proc/{pid}/task").iterdir())),
        "children": len(children),
        "memory mappings": Path(f"/proc/{pid}/maps").read_text().count("\n"),
        "BPF programs": len(set(re.findall(r"prog_id:\s*(\d+)", infos))),
        "BPF maps": len(set(re.findall(r"map_id:\s*(\d+)", infos))),
        "BPF links": len(set(re.findall(r"link_id:\s*(\d+)", infos))),
        "BPF hash entries": hash_entries(infos),
        "perf events": sum("perf_event" in target for target, _ in descriptors),
        "store, KiB": sum(file.stat().st_size for file in store.iterdir()) // 1024,
    }
    with contextlib.suppress(OSError):
        for child in children[:1]:
            gauges["symbol child, KiB"] = anonymous_kib(child)
            gauges["child's descriptors"] = len(descriptors_of(child))
    return gauges


class Levels:
    """A leak raises the floor, so each cycle of the schedule counts with its lowest reading."""

    def __init__(self):
        self.readings = defaultdict(lambda: defaultdict(list))

    def add(self, cycle, gauges):
        for name, value in gauges.items():
            self.readings[name][cycle].append(value)

    def floors(self, name):
        return [min(values) for values in self.readings[name].values()]

    def verdict(self, name):
        """Compares the last sixth with the second. In the first, caches and the store fill."""
        floors = self.floors(name)
        part = max(len(floors) // 6, 1)
        early, late = min(floors[part : 2 * part]), min(floors[-part:])
        peak = max(map(max, self.readings[name].values()))
        return Verdict(
            name, early, late, peak, late <= early + SLACK[name] and peak <= CEILINGS.get(name, peak)
        )
