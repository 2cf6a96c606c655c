"""What `make deb dist image` has built, and a check that an installed everprof does its job."""

import os

from support import pprof
from support.everprof import BUILD, TESTS, everprof, run

SOURCE = TESTS.parent
VERSION = everprof("--version").stdout.split()[1]
DEB = BUILD / f"everprof_{VERSION}_amd64.deb"
TARBALL = BUILD / f"everprof-{VERSION}-linux-x86_64.tar.gz"
IMAGE = BUILD / f"everprof-{VERSION}-image.tar"


def make(*arguments, cwd=SOURCE):
    """Runs make as a user would, without the settings of the make that runs the tests."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return run("make", f"-j{os.cpu_count()}", *arguments, cwd=cwd, env=environment, timeout=1800)


def make_here(*arguments):
    return make(f"BUILD={os.path.relpath(BUILD, SOURCE)}", *arguments)


def remake(target, product, folder):
    """Packs again, in another folder, and returns the bytes."""
    make_here(target, f"OUT={folder}")
    return (folder / product.name).read_bytes()


def assert_stages_are_whole_and_named(path):
    """The profile is of three_stages.c. Source lines show that the symbol child ran."""

    def in_solve(sample):
        return sample.names[0] == "solve"

    def is_right(sample):
        return (
            sample.whole
            and sample.calls("main", "one_round", "solve")
            and sample.frames[0].file.endswith("three_stages.c")
        )

    profile = pprof.read(path)
    assert profile.total(in_solve) >= 10
    assert profile.share(is_right, among=in_solve) > 0.95
