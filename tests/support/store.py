"""Makes stores with known contents, and reads them back through everprof."""

import base64
import contextlib
import json
import os
import subprocess
import time

from support.everprof import BUILD, everprof, running, wait_until
from support.pprof import Profile

FILL = BUILD / "tests/tools/store_fill"
FIRST_SECOND = 1776888000
NO_PROXY = {**os.environ, "no_proxy": "*"}


class Filler:
    def __init__(self, process):
        self.process = process

    def commit(self, second, *profiles):
        """Each profile is (pid, labels, {"root;leaf": count}). Returns the counts so far."""
        lines = [f"batch\t{second}"]
        for pid, labels, stacks in profiles:
            lines.append("\t".join(["profile", str(pid), *(f"{k}={v}" for k, v in labels.items())]))
            lines += [f"stack\t{count}\t{stack}" for stack, count in stacks.items()]
        return self._ask("\n".join([*lines, "commit"]))

    def status(self):
        return self._ask("status")

    def configure(self, *destinations):
        return self._ask("\t".join(["configure", "0", *map(unspread, destinations)]))

    def wait_until_idle(self):
        wait_until(lambda: all(each["idle"] for each in self.status()["destinations"]))
        return self.status()

    def finish(self):
        """Stops as the agent does, and returns the last counts."""
        self.process.stdin.close()
        counts = self._counts()
        assert self.process.wait(timeout=30) == 0
        return counts

    def _ask(self, text):
        self.process.stdin.write(text + "\n")
        self.process.stdin.flush()
        return self._counts()

    def _counts(self):
        """The store's counts, the list of `destinations`, and beside them the first one's counts."""
        if not (line := self.process.stdout.readline()):
            return {}  # it was killed
        counts = json.loads(line)
        return counts | next(iter(counts["destinations"]), {})


def unspread(destination):
    """A destination is KIND=URL|KEY=VALUE|..., and by default sends at once."""
    return destination if "|spread=" in destination else destination + "|spread=none"


def seconds_ago(seconds):
    """The `second` of a commit that is this old."""
    return int(time.time()) - FIRST_SECOND - seconds


@contextlib.contextmanager
def filling(store, *destinations, max_bytes=0, prefix=(), **options):
    """Holds the store open for writing. Whatever is not finished is killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": NO_PROXY}
    with running(*prefix, FILL, store, max_bytes, *map(unspread, destinations), **pipes | options) as process:
        yield Filler(process)


def service(name, pid=1, stacks=None):
    """A profile for Filler.commit()."""
    return pid, {"service_name": name}, stacks or {"main;work": 1}


def noise(stacks):
    """Stacks that neither repeat nor compress: about 40 bytes each in a store."""
    return {os.urandom(24).hex(): 1 for _ in range(stacks)}


def listed(store, *options):
    """All the entries of `everprof list`, over all its pages."""
    entries, token = [], ""
    while True:
        page = json.loads(
            everprof("list", "--store", store, "--json", "--page-token", token, *options).stdout
        )
        entries += page["profiles"]
        if not (token := page["nextPageToken"]):
            return entries


def stored_profiles(store, *options):
    entries = listed(store, "--profile-bytes", *options)
    return [(entry, Profile(base64.b64decode(entry["profileBytes"], validate=True))) for entry in entries]
