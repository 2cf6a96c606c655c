"""Boots Debian 12 with systemd under QEMU, with no network, and runs commands in it."""

import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from support.everprof import BUILD, run, running
from support.guest import Kernel

BASE_PACKAGES = "systemd", "systemd-sysv", "kmod", "mount"

# Answers each line of the second serial port, a script in base64, with its status, output and errors.
CONTROL_SCRIPT = """#!/bin/sh
mount /dev/nvme0n2 /mnt
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
while read -r script; do
	echo "$script" | base64 -d >/run/script
	sh -e /run/script </dev/null >/run/script.out 2>/run/script.err
	echo "$?,$(base64 -w0 /run/script.out),$(base64 -w0 /run/script.err)"
	rm /run/script.out /run/script.err
done
"""
CONTROL_UNIT = """[Service]
ExecStart=/usr/local/bin/control
Environment=HOME=/root
WorkingDirectory=/root
"""
IDLE_UNITS = "getty.target", "timers.target", "e2scrub_reap.service", "ldconfig.service"


def make_disk(folder, disk, size):
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", folder, disk, size, timeout=600)


def bootstrap(root, kernel, packages):
    run(
        *("mmdebstrap", "--mode=root", "--variant=essential", "--skip=chroot/mount"),
        *(f"--include={','.join(packages)}", "--dpkgopt=force-unsafe-io"),
        *("--dpkgopt=path-exclude=/usr/share/locale/*", "bookworm", root),
        timeout=1800,
    )
    modules = next(kernel.folder.glob("**/lib/modules/*"))
    shutil.copytree(modules, root / "usr/lib/modules" / modules.name, symlinks=True)
    run("chroot", root, "depmod", modules.name, timeout=600)

    units = root / "etc/systemd/system"
    (root / "usr/local/bin/control").write_text(CONTROL_SCRIPT)
    (root / "usr/local/bin/control").chmod(0o755)
    (units / "control.service").write_text(CONTROL_UNIT)
    (units / "multi-user.target.wants/control.service").symlink_to("../control.service")
    for unit in IDLE_UNITS:
        (units / unit).symlink_to("/dev/null")
    (root / "etc/hostname").write_text("guest\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    (root / "etc/resolv.conf").write_text("")


def root_disk(kernel, packages):
    """Made once for a kernel and a set of packages, and kept in the build folder. No guest changes it."""
    packages = sorted({*BASE_PACKAGES, *packages})
    recipe = repr((kernel.folder.name, packages, CONTROL_SCRIPT, CONTROL_UNIT, IDLE_UNITS))
    disk = BUILD / "guest" / f"debian-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.ext4"
    if not disk.exists():
        root, draft = disk.with_suffix(".root"), disk.with_suffix(".draft")
        shutil.rmtree(root, ignore_errors=True)
        draft.unlink(missing_ok=True)
        bootstrap(root, kernel, packages)
        make_disk(root, draft, "4G")
        draft.rename(disk)
        shutil.rmtree(root)
    return disk


class Guest:
    def __init__(self, port, console):
        self.port, self.console = port, console
        self.lines = port.makefile("rb")

    def answer(self, timeout):
        self.port.settimeout(timeout)
        with contextlib.suppress(TimeoutError):
            if line := self.lines.readline():
                return line.strip()
        raise AssertionError(f"the guest does not answer:\n{self.console.read_text(errors='replace')}")

    def run(self, script, status=0, timeout=600, text=True):
        """Runs a script as root under `sh -e`, and checks its exit status unless that is None."""
        self.port.sendall(base64.b64encode(script.encode()) + b"\n")
        code, output, errors = self.answer(timeout).split(b",")
        output, errors = base64.b64decode(output), base64.b64decode(errors).decode(errors="replace")
        result = subprocess.CompletedProcess(
            script, int(code), output.decode(errors="replace") if text else output, errors
        )
        assert status in (None, result.returncode), (
            f"{script}\nended with {result.returncode}:\n{result.stdout}\n{result.stderr}"
        )
        return result

    def wait_until(self, script, timeout=300):
        """Runs a script again and again until it succeeds."""
        deadline = time.monotonic() + timeout
        while (result := self.run(script, status=None)).returncode != 0:
            assert time.monotonic() < deadline, f"{script}\nnever succeeded:\n{result.stdout}{result.stderr}"
            time.sleep(0.5)
        return result

    def read(self, path):
        return self.run(f"cat {path}", text=False).stdout


@contextlib.contextmanager
def emulating(*command, **options):
    """With -icount, QEMU 7.2 can sleep through an idle guest's timers for good. SIGIO wakes its main loop."""
    ended = threading.Event()

    def block_until_qemu_listens():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])

    def nudge():
        while not ended.wait(1):
            qemu.send_signal(signal.SIGIO)

    with running(*command, preexec_fn=block_until_qemu_listens, **options) as qemu:
        threading.Thread(target=nudge, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


@contextlib.contextmanager
def boot(packages, files, work, memory="1G", cpus=2, nic="none", qemu_options=(), masked_units=()):
    """Yields a Guest that has these Debian packages installed, and a copy of the folder `files` as /mnt."""
    kernel, work = Kernel(), Path(work)
    disk = root_disk(kernel, packages)
    make_disk(files, work / "files.ext4", "4G")
    port, guests_port = socket.socketpair()
    command = (
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", cpus, "-m", memory),
        *("-nodefaults", "-nic", nic, "-display", "none", "-no-reboot", "-serial", f"file:{work}/console"),
        *("-chardev", f"socket,id=control,fd={guests_port.fileno()}", "-serial", "chardev:control"),
        # The cloud kernel has NVMe and ext4 built in, so it needs no initramfs.
        *("-device", "nvme,serial=guest"),
        *("-drive", f"if=none,id=root,format=raw,snapshot=on,file={disk}"),
        *("-drive", f"if=none,id=files,format=raw,cache=unsafe,file={work}/files.ext4"),
        *("-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=files,nsid=2"),
        *("-kernel", kernel.image, "-append"),
        "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"
        + "".join(f" systemd.mask={unit}" for unit in masked_units),
        *qemu_options,
    )
    with port, emulating(*command, pass_fds=[guests_port.fileno()], env=os.environ | {"TMPDIR": str(work)}):
        guests_port.close()
        guest = Guest(port, work / "console")
        assert guest.answer(timeout=600) == b"ready"
        yield guest
