"""`make install`, and the package as a file."""

import shutil

from support.everprof import run
from support.packages import DEB, SOURCE, assert_stages_are_whole_and_named, make, make_here, remake


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_a_clone_installs_a_program_that_outlives_it(tmp_path, stages):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--quiet", SOURCE, clone)
    make("install", f"PREFIX={prefix}", "CFLAGS=-Og", cwd=clone)
    shutil.rmtree(clone)
    run(prefix / "bin/everprof", "record", "--", stages, 400, cwd=tmp_path)
    assert_stages_are_whole_and_named(tmp_path / "profile.pb.gz")
    assert (prefix / "etc/everprof/everprof.yaml").exists()


def test_destdir_is_in_no_file_and_the_configuration_is_kept(tmp_path):
    stage = tmp_path / "a stage"
    make_here("install", f"DESTDIR={stage}")
    assert {name for name in files_below(stage) if "/doc/" not in name} == {
        "etc/everprof/everprof.yaml",
        "usr/local/bin/everprof",
        "usr/local/lib/systemd/system/everprof.service",
        "usr/local/lib/sysusers.d/everprof.conf",
        "usr/local/share/bash-completion/completions/everprof",
        "usr/local/share/fish/vendor_completions.d/everprof.fish",
        "usr/local/share/man/man1/everprof.1",
        "usr/local/share/zsh/site-functions/_everprof",
    }
    unit = (stage / "usr/local/lib/systemd/system/everprof.service").read_text()
    assert "\nExecStart=/usr/local/bin/everprof agent --config /etc/everprof/everprof.yaml\n" in unit

    configuration = stage / "etc/everprof/everprof.yaml"
    configuration.write_text("frequency: 7\n")
    make_here("install", f"DESTDIR={stage}")
    make_here("uninstall", f"DESTDIR={stage}")
    assert files_below(stage) == {"etc/everprof/everprof.yaml"}
    assert configuration.read_text() == "frequency: 7\n"


def test_lintian_has_no_error_or_warning():
    assert run("lintian", "--fail-on", "error,warning", DEB, timeout=900).stdout == ""


def test_the_package_is_reproducible(tmp_path):
    assert remake("deb", DEB, tmp_path) == DEB.read_bytes()
