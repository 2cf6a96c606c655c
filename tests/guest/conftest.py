"""One small guest, with no disk and no network, serves all of these tests. See docs/kernels.md."""

import shutil
from pathlib import Path

import pytest

from support import guest, pprof
from support.everprof import EVERPROF, PROGRAMS

HERE = Path(__file__).parent
PYTHON_LIBRARY = Path("usr/lib/python3.11")

# The clock advances 4 ns with each instruction and skips idle time, so the host's load cannot move it.
MACHINE = "-smp", 2, "-m", 768, "-nic", "none", "-icount", "shift=2,sleep=off"
# These only make emulation cheaper: no byte-wise copies or AVX, and no translating the same code again.
CHEAP_CPU = "-cpu", "Nehalem"
PARAMETERS = "maxcpus=1", "norandmaps", "init_on_alloc=0"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: bool(item.get_closest_marker("irreversible")))


class Machine:
    def __init__(self, running_guest, work):
        self.run, self.work = running_guest.run, work

    def profile(self, name="profile.pb.gz"):
        """Takes a profile out of the guest."""
        (self.work / name).write_bytes(self.run(f"cat {name}; rm {name}", text=False).stdout)
        return pprof.read(self.work / name)


@pytest.fixture(scope="session")
def kernel():
    return guest.Kernel()


@pytest.fixture(scope="session")
def has_bpf(kernel):
    """What the tests expect. everprof itself asks the kernel."""
    return kernel.version >= (5, 15)


@pytest.fixture
def needs_bpf(kernel, has_bpf):
    if not has_bpf:
        pytest.skip(f"Linux {kernel.release} cannot run the BPF sampler")


@pytest.fixture(scope="session")
def initramfs(kernel, build, tmp_path_factory):
    work = tmp_path_factory.mktemp("initramfs")
    root = work / "root"
    programs = (
        *(EVERPROF, "/usr/bin/python3.11", "/usr/bin/setpriv"),
        build("sampled.c", "-fno-stack-clash-protection"),
        *map(build, ("bpf_burn.c", "bpf_programs.c", "calling.c", "heap/sites.c", "waiting.c")),
        build("heap/operators.cc", "-Wl,--no-as-needed", "-ltcmalloc_minimal", compiler="g++"),
    )
    guest.make_root(root, HERE / "init", programs)
    shutil.copy(HERE / "functions", root)
    shutil.copy(PROGRAMS / "python/brief.py", root)
    shutil.copytree("/" / PYTHON_LIBRARY / "encodings", root / PYTHON_LIBRARY / "encodings")
    (root / "loop.ko").write_bytes(kernel.module("loop"))
    guest.pack_root(root, work / "root.cpio")
    return work / "root.cpio"


@pytest.fixture(scope="session")
def machine(kernel, initramfs, tmp_path_factory):
    """Its second CPU is offline at the start of each script."""
    work = tmp_path_factory.mktemp("guest")
    with guest.start(kernel, work, PARAMETERS, *MACHINE, *CHEAP_CPU, "-initrd", initramfs) as running_guest:
        yield Machine(running_guest, work)
