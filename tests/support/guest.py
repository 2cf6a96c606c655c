"""Boots a Debian kernel under QEMU, with no disk and no network, on a root made of given files."""

import base64
import io
import lzma
import os
import re
import shutil
import tarfile

from support.everprof import BUILD, run

# Another package's name, such as that of a 6.12 cloud kernel, tests that one.
KERNEL_PACKAGE = os.environ.get("EVERPROF_GUEST_KERNEL")


class Kernel:
    """Debian's cloud kernel, unpacked below the build folder and kept there."""

    def __init__(self):
        package = KERNEL_PACKAGE or self._current_package()
        self.folder = BUILD / "guest" / package
        if not self.folder.exists():
            self._fetch(package)
        self.image = next(self.folder.glob("boot/vmlinuz-*"))

    @staticmethod
    def _current_package():
        return re.search(r"Depends: (\S+)", run("apt-cache", "depends", "linux-image-cloud-amd64").stdout)[1]

    def _fetch(self, package):
        work = self.folder.parent / "download"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        run("apt-get", "download", package, cwd=work, timeout=600)
        run("dpkg-deb", "--extract", *work.glob("*.deb"), work / "files")
        (work / "files").rename(self.folder)
        shutil.rmtree(work)

    def module(self, name):
        path = next(self.folder.rglob(f"{name}.ko*"))
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def add_program(root, program):
    """Copies a program into /bin, and the libraries that it needs to their places."""
    shutil.copy(program, root / "bin")
    for library in re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def make_root(root, init, programs):
    for folder in ("bin", "dev", "etc", "out", "proc", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    busybox = shutil.which("busybox")
    for program in (busybox, *programs):
        add_program(root, program)
    for applet in set(run(busybox, "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/out:/bin/sh\n")
    shutil.copy(init, root / "init")
    root.chmod(0o755)


def boot(kernel, root, results):
    """Runs the guest until it powers off, and unpacks the archive that it sent into `results`."""
    work = root.parent
    run("sh", "-c", "find . | cpio --create --format=newc --owner=0:0 >../root.cpio", cwd=root)
    run(
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "768"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-serial", f"file:{work}/console", "-serial", f"file:{work}/archive"),
        *("-kernel", kernel.image, "-initrd", work / "root.cpio", "-append", "console=ttyS0 quiet panic=-1"),
        timeout=900,
    )
    archive = base64.b64decode((work / "archive").read_bytes())
    assert archive, (work / "console").read_text(errors="replace")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            if member.isfile():
                (results / os.path.basename(member.name)).write_bytes(files.extractfile(member).read())
