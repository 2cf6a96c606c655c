"""How to run each profiler, and where to find what it wrote. Peers get their defaults, or cheaper options."""

import contextlib
import gzip
import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench import meter
from bench.cost import stacks

from support import receivers
from support.everprof import EVERPROF, run, running, wait_until

OTEL_PROFILER = os.environ.get("OTEL_PROFILER_BIN")
PATIENCE_SECONDS = 600


class Setting(NamedTuple):
    directory: Path
    own: meter.Cgroup
    scope: meter.Cgroup | None  # None is the whole machine
    frequency_hz: int


class Profiler:
    """This one does nothing. Use either start() or recording(), and then finish()."""

    program: str | Path | None = "true"
    is_agent = False  # it delivers profiles as it goes, so it has a steady state and nothing to finish

    def __init__(self, setting: Setting) -> None:
        self.setting, self.directory = setting, setting.directory
        self.process: subprocess.Popen | None = None

    @classmethod
    def is_installed(cls) -> bool:
        return bool(cls.program and shutil.which(cls.program))

    def start(self, cleanup: contextlib.ExitStack) -> None:
        """Returns once the scope is being sampled."""

    def recording(self) -> tuple[object, ...]:
        """The words before a command that is to be profiled."""
        return ()

    def finish(self) -> None:
        """Returns once the stacks and their names are written."""
        if self.process:
            self.process.send_signal(signal.SIGINT)
            assert self.process.wait(PATIENCE_SECONDS) in (0, -signal.SIGINT), self._log()

    def written_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.directory.iterdir() if path.name != "log")

    def tally(self, since: float) -> stacks.Tally:
        """`since` is the time.time() at which the warm-up ended."""
        return stacks.Tally()

    def _log(self) -> str:
        return meter.text_of(self.directory / "log")

    def _launch(self, cleanup: contextlib.ExitStack, is_ready: Callable[[], bool], *command: object) -> None:
        with (self.directory / "log").open("w") as log:
            process = running(*self.setting.own.wrap(*command), stdout=log, stderr=log, cwd=self.directory)
            self.process = cleanup.enter_context(process)
        wait_until(lambda: is_ready() or self.process.poll() is not None, PATIENCE_SECONDS, pause=0.1)
        assert self.process.poll() is None, self._log()


class EverprofAgent(Profiler):
    program = EVERPROF
    is_agent = True

    def start(self, cleanup: contextlib.ExitStack) -> None:
        self.receiver = cleanup.enter_context(receivers.http_receiver())
        scope = ("--cgroup", f"/{self.setting.scope.path.name}") if self.setting.scope else ()
        self._launch(
            *(cleanup, lambda: "sampling at" in self._log()),
            *(EVERPROF, "agent", "-F", self.setting.frequency_hz, *scope, "--listen", "127.0.0.1:0"),
            *("--store", self.directory / "store", "--push", f"otlp={self.receiver.url}"),
        )
        assert "with bpf" in self._log(), self._log()

    def written_bytes(self) -> int:
        stored = meter.numbers_in(f"/proc/{self.process.pid}/io")["write_bytes"]
        return stored + sum(int(request.headers["content-length"]) for request in self.receiver.taken)

    def tally(self, since: float) -> stacks.Tally:
        run(EVERPROF, "export", "--store", "store", "-o", "all.pb.gz", cwd=self.directory)
        return stacks.of_pprof(self.directory / "all.pb.gz")


class EverprofRecord(Profiler):
    program = EVERPROF

    def recording(self) -> tuple[object, ...]:
        return EVERPROF, "record", "-F", self.setting.frequency_hz, "-o", self.directory / "out.pb.gz", "--"

    def tally(self, since: float) -> stacks.Tally:
        return stacks.of_pprof(self.directory / "out.pb.gz")


class PerfFramePointers(Profiler):
    program = "perf"
    call_graph = "fp"
    script_options = "--no-inline --no-demangle"

    def _record(self) -> tuple[object, ...]:
        options = "-F", self.setting.frequency_hz, "--call-graph", self.call_graph, "--no-buildid"
        return "perf", "record", "-e", "cpu-clock", *options, "-o", self.directory / "perf.data"

    def start(self, cleanup: contextlib.ExitStack) -> None:
        """perf holds its command back until it samples."""
        scope = "--all-cpus", "--cgroup", self.setting.scope.path.name
        signal_and_wait = "sh", "-c", "echo sampling; exec sleep infinity"
        self._launch(cleanup, lambda: "sampling" in self._log(), *self._record(), *scope, *signal_and_wait)

    def recording(self) -> tuple[object, ...]:
        return *self._record(), "--"

    def finish(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(PATIENCE_SECONDS)
        script = f"perf script --fields comm,ip,sym,dso {self.script_options} --max-stack 1000 >stacks"
        command = self.setting.own.wrap("sh", "-c", f"exec {script} --input perf.data")
        run(*command, cwd=self.directory, timeout=PATIENCE_SECONDS)

    def tally(self, since: float) -> stacks.Tally:
        return stacks.of_perf_script(meter.text_of(self.directory / "stacks"))


class PerfDwarf(PerfFramePointers):
    call_graph = "dwarf"


class PerfDwarfInline(PerfDwarf):
    """What `perf script` does unless it is told otherwise."""

    script_options = "--inline"


class Bpftrace(Profiler):
    program = "bpftrace"

    def start(self, cleanup: contextlib.ExitStack) -> None:
        """The program announces its own first tick."""
        script = f"""
            profile:hz:{self.setting.frequency_hz} /cgroup == {self.setting.scope.path.stat().st_ino}/ {{
                @[kstack(perf), ustack(perf), comm] = count();
            }}
            interval:ms:100 /@started == 0/ {{ @started = 1; printf("sampling\\n"); }}
        """
        output = self.directory / "stacks"
        command = "sh", "-c", 'exec bpftrace -B line -e "$0" >stacks', script
        self._launch(cleanup, lambda: "sampling" in meter.text_of(output), *command)

    def tally(self, since: float) -> stacks.Tally:
        return stacks.of_bpftrace(meter.text_of(self.directory / "stacks"))


class OpenTelemetry(Profiler):
    program = OTEL_PROFILER
    is_agent = True

    def start(self, cleanup: contextlib.ExitStack) -> None:
        assert not self.setting.scope, "OpenTelemetry's profiler cannot be confined to a cgroup"
        self.receiver = cleanup.enter_context(receivers.grpc_receiver(max_bytes=32 << 20))
        self._launch(
            *(cleanup, lambda: "Attached sched monitor" in self._log()),
            *(OTEL_PROFILER, "-samples-per-second", self.setting.frequency_hz),
            *("-collection-agent", self.receiver.url.removeprefix("http://"), "-disable-tls"),
        )

    def written_bytes(self) -> int:
        """It sends gzip, which the receiver has already undone."""
        return sum(len(gzip.compress(request.body, 6)) for request in self.receiver.taken)

    def tally(self, since: float) -> stacks.Tally:
        return stacks.of_otlp([request.body for request in self.receiver.taken], since)


PERF = {"perf-fp": PerfFramePointers, "perf-dwarf": PerfDwarf}
PROFILERS: dict[str, dict[str, type[Profiler]]] = {
    "always-on": {"none": Profiler, "everprof": EverprofAgent, **PERF, "bpftrace": Bpftrace},
    "guest": {"none": Profiler, "everprof": EverprofAgent, "otel": OpenTelemetry},
    "on-demand": {"none": Profiler, "everprof": EverprofRecord, **PERF, "perf-inline": PerfDwarfInline},
    "start": {"everprof": EverprofRecord, "perf-dwarf": PerfDwarf},
}
