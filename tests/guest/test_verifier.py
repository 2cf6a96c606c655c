"""The verifier leaves out code that the scope makes dead, so each scope has figures of its own."""

import pytest

from support import verifier


@pytest.mark.parametrize(
    "scope",
    [
        "-p $target",
        pytest.param("--all", marks=pytest.mark.thorough),
        pytest.param("--cgroup /sys/fs/cgroup", marks=pytest.mark.thorough),
    ],
)
def test_every_program_uses_at_most_half_of_the_limit(needs_bpf, machine, scope):
    expected = verifier.expected_programs(follows_children=scope.startswith("-p"))
    result = machine.run(f"""
        sampled naps 10000000 &
        target=$!
        start agent {" ".join(verifier.EVERY_TYPE)} {scope} --listen none --store /verified --interval 1s
        has_loaded_all() {{
            sleep 1
            bpf_programs $started >listing
            [ $(cut -d' ' -f1 listing | sort -u | wc -l) -ge {len(expected)} ]
        }}
        await has_loaded_all
        cat listing
    """)
    verifier.assert_headroom(result.stdout, expected)
