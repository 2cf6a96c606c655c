"""The soak's workload: processes, binaries, cgroups and service names that never repeat. Light on CPU."""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import threading

from support.everprof import PROGRAMS, run
from support.go import TOOLCHAINS, build_go

STEP_SECONDS = 0.25
PYTHON_WORK = "def f{0}(n): return sum(i * i for i in range(n))\nf{0}(150000)"
NODE_WORK = "function f{0}(n) {{ let s = 0; while (n--) s += n % 7; return s }}; f{0}(3e7)"


class Original:
    """A compiled file, of which each copy has another build ID."""

    def __init__(self, directory, source, *flags):
        path = directory / source.removesuffix(".c")
        run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", path, PROGRAMS / source, *flags)
        self.image = path.read_bytes()
        self.build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1])
        self.path = path

    def copy_to(self, path):
        path.write_bytes(self.image.replace(self.build_id, os.urandom(len(self.build_id))))
        path.chmod(0o755)
        return path


class Churn:
    def __init__(self, directory, cgroup):
        self.directory, self.cgroup = directory, cgroup
        self.program = Original(directory, "life.c")
        self.library = Original(directory, "burn_library.c", "-shared", "-fPIC")
        self.waiting = Original(directory, "waiting.c")
        self.go = build_go(TOOLCHAINS[-1], "records") if TOOLCHAINS else None
        self.live = []  # (the step at which it is killed, process, cgroup, files)
        self.started = 0

    def start(self, step, steps, *command, files=()):
        """Runs the command as a service of its own."""
        self.started += 1
        unit = self.cgroup / f"job-{self.started}.service"
        unit.mkdir()
        enter = "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', unit
        process = subprocess.Popen(
            [str(word) for word in (*enter, *command)], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self.live.append((step + steps, process, unit, files))

    def start_new_binaries(self, step):
        program = self.program.copy_to(self.directory / f"program{step}")
        library = self.library.copy_to(self.directory / f"library{step}.so")
        work = "burn", 3, "children", 2, "load", library, "call", 3, "thread", "name", f"t{step}", "burn", 2
        lasting = ("wait",) if step % 4 == 0 else ()
        self.start(step, 12, program, *work, *lasting, files=(program, library))

    def take_step(self, step):
        self.start_new_binaries(step)
        if step % 20 == 1:
            self.start(step, 20, self.waiting.path, "contend", 20)
        if step % 40 == 2:
            self.start(step, 40, self.waiting.path, "idle", 8)
        if step % 40 == 3:
            self.start(step, 40, "/usr/bin/python3", "-Sc", PYTHON_WORK.format(step) + "\ninput()")
        if step % 60 == 4 and self.go:
            copy = shutil.copy(self.go, self.directory / f"go{step}")
            self.start(step, 60, copy, files=(copy,))
        if step % 240 == 5 and shutil.which("node"):
            self.start(step, 80, "node", "-e", NODE_WORK.format(step) + "; process.stdin.resume()")
        self.end_those(lambda last_step: last_step <= step)

    def end_those(self, is_due):
        for job in [job for job in self.live if is_due(job[0])]:
            _, process, unit, files = job
            process.kill()
            process.communicate()
            with contextlib.suppress(OSError):  # a child of it may still be ending
                unit.rmdir()
            for file in files:
                os.unlink(file)
            self.live.remove(job)

    @contextlib.contextmanager
    def going(self):
        def go_on():
            for step in itertools.takewhile(lambda _: not stop.wait(STEP_SECONDS), itertools.count()):
                self.take_step(step)

        stop, thread = threading.Event(), threading.Thread(target=go_on)
        thread.start()
        try:
            yield
            assert thread.is_alive(), "the workload has failed"
        finally:
            stop.set()
            thread.join()
            self.end_those(lambda last_step: True)
