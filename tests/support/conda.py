"""Language runtimes from conda-forge, each in an environment of its own that is made once."""

import fcntl
import os
import re
import shutil
from pathlib import Path

import pytest

from support.everprof import TESTS, run

ENVIRONMENTS = Path(os.environ.get("RUNTIME_ENVIRONMENTS", TESTS.parent / "build" / "runtimes"))


def environment(*packages, name=None):
    """environment("python=3.9") is the prefix ENVIRONMENTS/python-3.9, which holds these packages."""
    prefix = ENVIRONMENTS / (name or re.sub(r"[^\w.]+", "-", "-".join(packages)))
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(prefix.glob("conda-meta/*.json")):
            create(prefix, packages)
    return prefix


def create(prefix, packages):
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not tool:
        pytest.fail("these tests need micromamba, mamba or conda in PATH")
    try:
        channel = "--override-channels", "--channel", "conda-forge"
        run(tool, "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages, timeout=1800)
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)
        raise
