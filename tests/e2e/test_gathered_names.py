"""The agent lets addresses gather before it asks for their names, and must lose nothing by that."""

import subprocess

from support.configured import configured
from support.everprof import running
from support.store import stored_profiles


def test_late_addresses_keep_their_names_when_the_file_system_goes(build, tmp_path):
    (tmp_path / "mount").mkdir()
    program = build("life.c", "-DWORK=alpha", name="alpha")
    script = (
        f"read go && mount -t tmpfs tmpfs mount && cp {program} mount && "
        "mount/alpha burn 2200 thread burn 200 && "
        "for i in $(seq 150); do umount mount 2>/dev/null && echo gone && exec cat; sleep 0.2; done"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        running("unshare", "-m", "sh", "-c", script, cwd=tmp_path, **pipes) as shell,
        configured(tmp_path, shell.pid, "--interval", "10m", "--frequency", 499) as agent,
    ):
        shell.stdin.write(b"\n")
        shell.stdin.flush()
        assert shell.stdout.readline() == b"gone\n"

    samples = [sample for _, profile in stored_profiles(agent.store) for sample in profile.samples]
    late = [sample for sample in samples if "thread_main" in sample.names]
    assert any("alpha" in sample.names for sample in late)
    assert not [name for sample in late for name in sample.names if name.startswith("alpha+0x")]
