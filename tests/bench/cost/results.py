"""The results file: a JSON list of trials, which is written again after each one."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from bench.cost.loads import CPUS
from bench.meter import text_of


class Key(NamedTuple):
    part: str
    workload: str
    profiler: str
    repeat: int


class Trial(NamedTuple):
    figures: dict[str, float]
    conditions: dict[str, object]


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)$", text_of("/proc/cpuinfo"), re.MULTILINE)[1]
    return f"{CPUS} x {model}, Linux {os.uname().release}"


def loads(text: str) -> dict[Key, Trial]:
    return {Key(**row["key"]): Trial(row["figures"], row["conditions"]) for row in json.loads(text)}


def dumps(trials: dict[Key, Trial]) -> str:
    return json.dumps([{"key": key._asdict(), **trial._asdict()} for key, trial in trials.items()], indent=1)


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trials = loads(path.read_text()) if path.exists() else {}

    def add(self, trials: dict[Key, Trial]) -> None:
        self.trials |= trials
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        draft.write_text(dumps(self.trials))
        draft.rename(self.path)
