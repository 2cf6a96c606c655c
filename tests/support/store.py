"""Makes stores with known contents, and reads them back through everprof."""

import base64
import contextlib
import json
import os
import subprocess

from support.everprof import BUILD, everprof, running
from support.pprof import Profile

FILL = BUILD / "tests/tools/store_fill"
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
        self.process.stdin.write("\n".join([*lines, "commit\n"]))
        self.process.stdin.flush()
        return self._counts()

    def finish(self):
        """Stops as the agent does, and returns the last counts."""
        self.process.stdin.close()
        counts = self._counts()
        assert self.process.wait(timeout=30) == 0
        return counts

    def _counts(self):
        pairs = (word.split("=") for word in self.process.stdout.readline().split())
        return {key: int(value) for key, value in pairs}


@contextlib.contextmanager
def filling(store, *destinations, max_bytes=0, prefix=(), **options):
    """Holds the store open for writing. Whatever is not finished is killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": NO_PROXY}
    with running(*prefix, FILL, store, max_bytes, *destinations, **pipes, **options) as process:
        yield Filler(process)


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
