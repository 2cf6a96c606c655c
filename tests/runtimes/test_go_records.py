"""Every supported release of Go: its records against its own /debug/pprof."""

import pytest

from support import conda
from support.go import Toolchain, build_go
from support.go_records import assert_agreement, record_both


@pytest.mark.parametrize("release", range(18, 27))
def test_records_agree_with_debug_pprof(release, tmp_path):
    toolchain = Toolchain(release, conda.environment(f"go-nocgo=1.{release}") / "bin" / "go")

    assert_agreement(
        *record_both(build_go(toolchain, "records", "-tags=served,netgo", "-ldflags=-s -w"), tmp_path)
    )
