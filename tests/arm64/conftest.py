"""One arm64 guest serves all tests. Its programs are built first, as they go onto its disk."""

import shlex
import shutil
from pathlib import Path

import pytest

from support import arm64_guest, pprof
from support.everprof import PROGRAMS, run
from support.go import ENVIRONMENT, MODULE, TOOLCHAINS

DEBIAN_PROGRAMS = "busybox-static", "libgmp10", "musl-dev", "openssl", "python3", "sqlite3", "xz-utils"

COMPILER = "aarch64-linux-gnu-gcc"
SIGNED = "-fomit-frame-pointer", "-mbranch-protection=standard"
NO_TABLES = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
CHAIN_BUILDS = {
    "signed": SIGNED,
    "signed_leaves": ("-fomit-frame-pointer", "-mbranch-protection=pac-ret+leaf+b-key"),
    "unsigned": ("-fomit-frame-pointer", "-mbranch-protection=none", "-no-pie"),
    "framed": ("-fno-omit-frame-pointer", "-mbranch-protection=standard"),
    "armv8_3": (*SIGNED, "-march=armv8.3-a", *NO_TABLES),
    "static": (*SIGNED, "-static"),
    "debug_frame": (*SIGNED, *NO_TABLES, "-g"),
    "no_tables": (*SIGNED, *NO_TABLES),
    "unoptimized": ("-O0", *NO_TABLES),
}


def native_programs(root):
    """By name: the source and the flags."""
    libraries, musl = root / "usr/lib/aarch64-linux-gnu", root / "usr/lib/aarch64-linux-musl"
    with_musl = (
        *("-static", "-nostdlib", "-isystem", root / "usr/include/aarch64-linux-musl", *NO_TABLES),
        *(musl / "crt1.o", musl / "crti.o", musl / "libc.a", "-lgcc", musl / "crtn.o"),
    )
    return {
        **{f"chain_{name}": ("stacks/chain.c", *flags) for name, flags in CHAIN_BUILDS.items()},
        "musl_chain": ("stacks/chain.c", *SIGNED, *with_musl),
        "musl_shapes": ("stacks/shapes.c", *SIGNED, *with_musl),
        "shapes": ("stacks/shapes.c", *SIGNED, "-Wl,-z,lazy"),
        "framed_shapes": ("stacks/shapes.c", "-mbranch-protection=standard"),
        "throwing": ("stacks/throwing.cc", *SIGNED, "-lstdc++"),
        "assembly": ("stacks/assembly.c", *SIGNED, libraries / "libcrypto.so.3", libraries / "libgmp.so.10"),
        "calling": ("calling.c", *SIGNED),
        "sites": ("heap/sites.c", *SIGNED),
        "waiting": ("waiting.c", *SIGNED),
    }


def build_programs(root, files):
    for name, (source, *flags) in native_programs(root).items():
        run(COMPILER, "-O2", "-D_GNU_SOURCE", "-pthread", "-o", files / name, PROGRAMS / source, *flags)
    environment = ENVIRONMENT | {"GOARCH": "arm64", "CC": COMPILER}
    for toolchain in TOOLCHAINS:
        for program in "phases", "mixed", "records":
            output = files / f"{program}{toolchain.release}"
            stripping = "-w" if program == "mixed" else "-s -w"  # C functions need their symbols
            command = toolchain.path, "build", "-buildvcs=false", f"-ldflags={stripping}"
            run(*command, "-o", output, f"./{program}", cwd=MODULE, env=environment, timeout=1800)
    shutil.copytree(PROGRAMS / "python", files / "python")
    shutil.copy(arm64_guest.FOLDER / "everprof", files)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    root = arm64_guest.unpacked(arm64_guest.KERNEL_PACKAGE, *arm64_guest.library_packages(), *DEBIAN_PROGRAMS)
    files, work = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("guest")
    build_programs(root, files)
    with arm64_guest.boot(root, Path(__file__).with_name("init"), files, work) as booted:
        yield booted


@pytest.fixture(scope="session")
def record(guest):
    def record_command(*command, frequency=499, sampler="bpf", options=()):
        words = (
            "everprof",
            "record",
            "-F",
            frequency,
            "--sampler",
            sampler,
            *options,
            "-o",
            "out.pb.gz",
            "--",
            *command,
        )
        result = guest.run(shlex.join(map(str, words)), timeout=1800)
        profile = pprof.Profile(guest.read("out.pb.gz"))
        profile.output, profile.messages = result.stdout, result.stderr
        return profile

    return record_command
