"""Cross-builds the programs that the arm64 guest runs."""

import shutil

from support import arm64_guest
from support.everprof import PROGRAMS, run
from support.go import ENVIRONMENT, MODULE, TOOLCHAINS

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
        "tour": ("stacks/tour.c", *SIGNED, *NO_TABLES, "-lm", "-Wl,-z,lazy"),
        "tiny_jit": ("tiny_jit.c", *SIGNED),
        "pretend_node": ("stacks/chain.c", *SIGNED, "-Wl,--defsym=v8dbg_HeapObjectTag=main", "-rdynamic"),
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
    for program in "everprof", "step_check":
        shutil.copy(arm64_guest.FOLDER / program, files)
