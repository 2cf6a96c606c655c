"""Asks the symbolizer for names, and takes ELF files apart and puts them together for it."""

import contextlib
import json
import re
import subprocess
import tempfile
from pathlib import Path

from support.everprof import BUILD, run, running


class Symbolizer:
    """A running tests/tools/symbolize."""

    def __init__(self, process, log):
        self.process, self._log = process, log

    def send(self, file, addresses):
        print(file, *(f"{address:x}" for address in addresses), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.warnings()
        return json.loads(line)

    def ask(self, file, addresses):
        self.send(file, addresses)
        return self.receive()

    def names(self, file, addresses):
        """The outermost function at each address, or None."""
        return [lines[-1]["name"] if lines else None for lines in self.ask(file, addresses)["answers"]]

    def warnings(self):
        return Path(self._log.name).read_text().splitlines()

    def child(self):
        """The PID of the confined child, or None."""
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return next((int(pid) for task in tasks for pid in (task / "children").read_text().split()), None)


@contextlib.contextmanager
def symbolizer(*options, program=BUILD / "tests/tools/symbolize", **popen_options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.NamedTemporaryFile() as log,
        running(program, *options, stderr=log, **pipes, **popen_options) as process,
    ):
        session = Symbolizer(process, log)
        yield session
        if process.poll() is None:
            process.stdin.close()
            assert process.wait(30) == 0, session.warnings()


def functions(file):
    """The addresses of each function in a file's symbol table."""
    rows = re.findall(r"^(\w+) (\w+) [tTwWi] (.+)$", run("nm", "-S", file).stdout, re.MULTILINE)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in rows}


def sections(file):
    """The offsets in the file of each section's bytes."""
    rows = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", run("readelf", "-SW", file).stdout)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for name, start, size in rows}


def build_id(file):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", file).stdout)[1]


def by_build_id(directory, file):
    """Where the debug file of `file` belongs below a debug directory. The folder is made."""
    digits = build_id(file)
    path = directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def split(program, stripped, debug_file, link=False):
    """Writes a program without symbols, and its debug data beside it."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), program, stripped)
    return stripped
