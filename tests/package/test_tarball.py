"""The tarball, for a user without root, in a root file system that has no C library and no loader."""

import json
import os
import shlex
import shutil
import ssl
import threading

import pytest

from support.collector import Collector
from support.everprof import run
from support.packages import TARBALL, VERSION, assert_stages_are_whole_and_named, remake

NOBODY = 65534
FOLDER = "home/my tools: $LIB;"  # each of these characters means something in a library path


class Machine:
    def __init__(self, root):
        self.root, self.home = root, root / "home"
        self.top = root / FOLDER / f"everprof-{VERSION}"

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def run(self, script, **options):
        enter = f"""mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; mount --bind /dev/null dev/null
            exec chroot --userspec={NOBODY}:{NOBODY} . \
            /bin/env -i PATH=/bin:/home/bin sh -ec "cd /home; $0" """
        return run("unshare", "-mpf", "--kill-child", "sh", "-ec", enter, script, cwd=self.root, **options)


@pytest.fixture
def machine(tmp_path, stages):
    machine = Machine(tmp_path / "root")
    for folder in ("bin", "dev", "proc", "sys", "home/bin", FOLDER):
        (machine.root / folder).mkdir(parents=True)
    (machine.root / "dev/null").touch()
    os.chown(machine.home, NOBODY, NOBODY)
    for program in (shutil.which("busybox"), stages):
        shutil.copy(program, machine.root / "bin")
    for applet in ("sh", "env"):
        (machine.root / "bin" / applet).symlink_to("busybox")
    run("tar", "xf", TARBALL, "-C", machine.root / FOLDER)
    (machine.home / "bin/everprof").symlink_to("/" / machine.top.relative_to(machine.root) / "bin/everprof")
    return machine


def test_it_records_and_reports(machine):
    machine.run("everprof record -- three_stages 400")
    assert_stages_are_whole_and_named(machine.home / "profile.pb.gz")
    assert "solve" in machine.run("everprof report").stdout


def test_the_command_gets_its_environment_and_descriptors_unchanged(machine):
    """A broken libz stands for a cluster's own libraries, which everprof must not pick up."""
    machine.write("opt/lib/libz.so.1", "not a library")
    variables = "LD_LIBRARY_PATH=/opt/lib LD_PRELOAD=/opt/lib/libz.so.1 LD_DEBUG=all EMPTY="
    command = "sh -c 'env; ls /proc/self/fd; pwd; exit 7'"
    alone = machine.run(f"{variables} {command}", status=7)
    recorded = machine.run(f"{variables} everprof record -q --no-jit-switches -- {command}", status=7)
    assert "LD_PRELOAD" in alone.stdout
    assert recorded.stdout == alone.stdout
    assert "libz" not in recorded.stderr


def test_the_process_keeps_its_name(machine):
    script = "cat /proc/$PPID/comm; tr '\\0' ' ' </proc/$PPID/cmdline"
    seen = machine.run(f"everprof record -- sh -c {shlex.quote(script)}").stdout
    assert seen.startswith("everprof\neverprof record -- sh")


@pytest.fixture
def collector(tmp_path):
    """Serves TLS on loopback as collector.test, with a certificate that is its own authority."""
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate),
        *("-subj", "/CN=collector.test", "-addext", "subjectAltName=DNS:collector.test"),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Collector() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.authority = certificate.read_text()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("bundle", "variable", "trusted"),
    [
        ("etc/ssl/certs/ca-certificates.crt", "", True),
        ("etc/pki/tls/certs/ca-bundle.crt", "", True),
        ("etc/ssl/ca-bundle.pem", "", True),
        ("opt/own.pem", "SSL_CERT_FILE=/opt/own.pem", True),
        ("opt/own.pem", "", False),
    ],
)
def test_the_agent_trusts_the_machines_authorities(machine, collector, bundle, variable, trusted):
    machine.write(bundle, collector.authority)
    machine.write("etc/hosts", "127.0.0.1 collector.test\n")
    machine.write("etc/nsswitch.conf", "hosts: sss [UNAVAIL=return] files\n")
    log = machine.run(f"""three_stages 1000000 & workload=$!
        {variable} everprof agent --store store --listen none --pid $workload --interval 200ms -F 199 \
            --push pyroscope=https://collector.test:{collector.server_port} & agent=$!
        until everprof list --store store --json 2>&1 | grep -q three_stages; do sleep 0.1; done
        kill $workload; wait $agent""").stderr
    assert bool(collector.accepted) == trusted, log
    assert trusted or "certificate" in log


def test_doctor_looks_for_debug_files_of_the_machines_c_library(machine, build):
    def finding():
        checks = json.loads(machine.run("everprof doctor --json", status=None).stdout)["checks"]
        return next(check["detail"] for check in checks if check["name"] == "debug_files")

    assert finding().startswith("not checked")
    library = build("burn_library.c", "-shared", "-fPIC", "-Wl,--build-id=0x0123456789abcdef")
    (machine.root / "lib64").mkdir()
    shutil.copy(library, machine.root / "lib64/libc.so.6")
    assert "has none" in finding()
    machine.write("usr/lib/debug/.build-id/01/23456789abcdef.debug", "")
    assert "are installed" in finding()


def test_a_program_without_its_folder_says_so(machine):
    shutil.copy(machine.top / "bin/everprof", machine.root / "bin")
    (message,) = machine.run("everprof --version", status=125).stderr.splitlines()
    assert "/lib/ld-linux-x86-64.so.2" in message and "unpack the whole tarball" in message


def test_it_refuses_to_be_setuid(machine):
    (machine.top / "bin/everprof").chmod(0o4755)
    assert "setuid" in machine.run("everprof --version", status=125).stderr


def test_it_is_reproducible(tmp_path):
    assert remake("dist", TARBALL, tmp_path) == TARBALL.read_bytes()
