"""The image, read by other people's tools."""

import json
import shutil

import pytest

from support.everprof import run
from support.packages import IMAGE, VERSION, assert_stages_are_whole_and_named, remake


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    work = tmp_path_factory.mktemp("image")
    run("skopeo", "copy", f"oci-archive:{IMAGE}", f"oci:{work}/layout:image")
    run("umoci", "unpack", "--image", f"{work}/layout:image", work / "bundle")
    return work / "bundle"


def test_it_starts_the_agent(bundle):
    process = json.loads((bundle / "config.json").read_text())["process"]
    assert process["args"] == ["/usr/bin/everprof", "agent"]


def test_it_holds_one_program_and_says_where_its_libraries_are_from(bundle):
    root = bundle / "rootfs"
    assert [path.name for path in root.glob("**/*bin/*")] == ["everprof"]
    assert "Version: " in (root / "var/lib/dpkg/status.d/libssl3").read_text()
    assert (root / "usr/share/doc/libssl3/copyright").exists()
    assert (root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERTIFICATE") > 100


def test_it_records_a_workload_one_pid_namespace_deeper(bundle, stages, tmp_path):
    root = tmp_path / "root"
    shutil.copytree(bundle / "rootfs", root, symlinks=True)
    for program in (stages, shutil.which("busybox")):
        shutil.copy(program, root / "tmp")
    script = """mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; exec chroot . /usr/bin/everprof \
        record -o /tmp/profile.pb.gz -- /tmp/busybox unshare -pf /tmp/three_stages 400"""
    run("unshare", "-mpf", "--kill-child", "sh", "-ec", script, cwd=root)
    assert_stages_are_whole_and_named(root / "tmp/profile.pb.gz")


def test_it_is_a_docker_archive_too(tmp_path):
    run("skopeo", "copy", f"docker-archive:{IMAGE}:localhost/everprof:{VERSION}", f"dir:{tmp_path}")


def test_it_is_reproducible(tmp_path):
    assert remake("image", IMAGE, tmp_path) == IMAGE.read_bytes()
