"""Boots Debian's arm64 kernel under QEMU, with no network, on a root of unpacked Debian packages."""

import contextlib
import hashlib
import os
import re
import shutil
import socket

from support.debian_guest import make_disk
from support.everprof import BUILD, TESTS, run
from support.guest import Guest, emulating

FOLDER = BUILD / "arm64"
KERNEL_PACKAGE = "linux-image-cloud-arm64"

# It signs return addresses, by a function that is quick to emulate.
PROCESSOR = os.environ.get("EVERPROF_GUEST_CPU", "max,pauth-impdef=on")


def unpacked(*packages):
    """A folder with these packages and all that they need. It is made once, below the build folder."""
    folder = FOLDER / f"debian-{hashlib.sha256(repr(sorted(packages)).encode()).hexdigest()[:12]}"
    if not folder.exists():
        unpack = TESTS.parent / "packaging/unpack-packages"
        run(unpack, "arm64", FOLDER / "apt", folder, *packages, timeout=1800)
    return folder


def library_packages():
    """Those that everprof was built against."""
    names = (TESTS.parent / "packaging/packages/build").read_text().split()
    return [name for name in names if name.startswith(("lib", "zlib"))]


def reaches_entry(sample):
    """Debian strips the names of the functions in which the loader and new threads start."""
    if sample.truncated or sample.whole:
        return sample.whole
    return bool(re.match(r"(libc\.so\.6|ld-linux-aarch64\.so\.1)\+|libc_start_main_stage2", sample.names[-1]))


@contextlib.contextmanager
def boot(root, init, files, work):
    """Yields a Guest that runs on `root`, which has a kernel, with a copy of the folder `files` as /mnt."""
    shutil.copy(init, root / "init")
    make_disk(root, work / "root.ext4", "2G")
    make_disk(files, work / "files.ext4", "1G")
    port, guests_port = socket.socketpair()
    command = (
        *("qemu-system-aarch64", "-machine", "virt", "-cpu", PROCESSOR, "-smp", "1", "-m", "1G"),
        # Time goes by instructions, 4 ns each. Otherwise the timer would fire only at branches.
        *("-accel", "tcg", "-icount", "shift=2"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{work}/console"),
        *(
            "-chardev",
            f"socket,id=control,fd={guests_port.fileno()}",
            "-device",
            "pci-serial,chardev=control",
        ),
        *("-device", "nvme,serial=guest"),
        *("-drive", f"if=none,id=root,format=raw,cache=unsafe,file={work}/root.ext4"),
        *("-drive", f"if=none,id=files,format=raw,cache=unsafe,file={work}/files.ext4"),
        *("-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=files,nsid=2"),
        *("-kernel", next(root.glob("boot/vmlinuz-*")), "-append"),
        "root=/dev/nvme0n1 rw rootwait init=/init console=ttyAMA0 quiet panic=-1"
        " mitigations=off cryptomgr.notests",
    )
    try:
        with port, emulating(*command, pass_fds=[guests_port.fileno()]):
            guests_port.close()
            guest = Guest(port, work / "console")
            assert guest.answer(timeout=600) == b"ready"
            yield guest
    finally:
        for disk in work.glob("*.ext4"):
            disk.unlink()
