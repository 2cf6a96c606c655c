"""An agent that runs from a configuration file, and a stand-in for systemd's socket."""

import contextlib
import ctypes
import os
import re
import signal
import socket

from support.everprof import EVERPROF, running, wait_until
from support.store import NO_PROXY, listed
from support.web import Client


def spinning():
    return running("sh", "-c", "while :; do :; done")


def replace_file(path, text):
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.rename(path)


class Agent:
    def __init__(self, process, directory):
        self.process, self.store, self.log_path = process, directory / "store", directory / "agent.log"
        self.client = Client(wait_until(lambda: re.search(r"http://\S+/metrics", self.log()))[0])

    def log(self):
        return self.log_path.read_text()

    def metrics(self):
        """Values by their series, as it is written: name{label="value"}."""
        lines = self.client.send("/metrics").body.decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in pairs}

    def health(self):
        response = self.client.send("/healthz")
        return response.status, response.body.decode().strip()

    def wait_for(self, series, least=1):
        wait_until(lambda: self.metrics().get(series, 0) >= least)

    def hang_up(self):
        self.process.send_signal(signal.SIGHUP)

    @contextlib.contextmanager
    def reloading(self, result="success"):
        """Waits for the reload that the block brings about."""
        series = f'everprof_config_reloads_total{{result="{result}"}}'
        before = self.metrics()[series]
        yield
        self.wait_for(series, before + 1)

    @contextlib.contextmanager
    def sampling_thread_held(self):
        """Stops the main thread alone, as a debugger would."""
        seize, interrupt, detach = 0x4206, 0x4207, 17
        ptrace = ctypes.CDLL(None).ptrace
        assert (
            ptrace(seize, self.process.pid, None, None)
            == ptrace(interrupt, self.process.pid, None, None)
            == 0
        )
        os.waitpid(self.process.pid, 0)
        try:
            yield
        finally:
            ptrace(detach, self.process.pid, None, None)

    def wait_for_labels(self, **wanted):
        """Returns the labels of a stored profile that has these."""
        return wait_until(
            lambda: next(
                (labels for labels in map(labels_of, listed(self.store)) if wanted.items() <= labels.items()),
                None,
            )
        )


def labels_of(entry):
    return entry["labels"] | entry["deployment"]["labels"]


@contextlib.contextmanager
def configured(directory, pid, *options, variables=None, prefix=()):
    """Profiles the process. The agent must end cleanly."""
    command = *prefix, EVERPROF, "agent", "-p", pid, "--store", directory / "store", *options
    listening = {"EVERPROF_LISTEN": "none", "EVERPROF_METRICS_LISTEN": "127.0.0.1:0"}
    environment = NO_PROXY | listening | (variables or {})
    with (
        (directory / "agent.log").open("w") as log,
        running(*command, stdin=log, stderr=log, env=environment) as process,
    ):
        yield Agent(process, directory)
        process.terminate()
        assert process.wait(60) == 0


class ServiceManager:
    def __init__(self, address, watchdog_seconds):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0", 1))
        self.socket.settimeout(30)
        self.variables = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": str(int(watchdog_seconds * 1e6))}

    def close(self):
        self.socket.close()

    def next_with(self, key):
        """The next message that has this key."""
        while True:
            message = dict(line.split("=", 1) for line in self.socket.recv(4096).decode().splitlines())
            if key in message:
                return message

    def drain(self):
        """Returns the messages that have come."""
        messages = []
        self.socket.settimeout(0)
        with contextlib.suppress(BlockingIOError):
            while True:
                messages.append(self.socket.recv(4096).decode())
        self.socket.settimeout(30)
        return messages
