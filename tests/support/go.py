"""Builds the Go programs in tests/programs/go."""

import contextlib
import fcntl
import functools
import os
import re
import shutil
import tempfile
from collections import namedtuple
from pathlib import Path

from support.everprof import PROGRAMS, run

MODULE = PROGRAMS / "go"
ENVIRONMENT = dict(
    os.environ, GOENV="off", GOFLAGS="", GOPROXY="off", GOTOOLCHAIN="local", CGO_ENABLED="1", CC="gcc"
)
ENVIRONMENT.pop("GOROOT", None)

Toolchain = namedtuple("Toolchain", "release path")


def go(toolchain, *arguments, cwd=MODULE):
    return run(toolchain.path, *arguments, cwd=cwd, env=ENVIRONMENT, timeout=600)


def find_toolchains():
    """Debian's, the one on PATH and those that EVERPROF_TEST_GO lists like PATH; the oldest first."""
    paths = ["/usr/bin/go", "go", *os.environ.get("EVERPROF_TEST_GO", "").split(":")]
    found = {}
    for path in filter(None, map(shutil.which, paths)):
        release = re.search(r"go1\.(\d+)", go(Toolchain(0, path), "version").stdout)
        found[int(release[1])] = path
    return [Toolchain(*item) for item in sorted(found.items())]


TOOLCHAINS = find_toolchains()


def toolchain_id(toolchain):
    return f"go1.{toolchain.release}"


@functools.cache
def output_directory():
    return tempfile.TemporaryDirectory(prefix="everprof-go-")


@contextlib.contextmanager
def one_build_at_a_time():
    """With a cold cache, builds that run together would each compile the standard library."""
    folder = os.open(MODULE, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@functools.cache
def build_go(toolchain, program, *flags):
    path = Path(tempfile.mkdtemp(dir=output_directory().name)) / program
    with one_build_at_a_time():
        go(toolchain, "build", "-buildvcs=false", "-o", path, *flags, f"./{program}")
    return path


def lines_of(program, comment):
    """The numbers of the lines of a program's main.go that end in this comment."""
    lines = (MODULE / program / "main.go").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]


def without_section_headers(path, copy):
    image = bytearray(path.read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3C:0x40] = bytes(4)  # e_shnum, e_shstrndx
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy
