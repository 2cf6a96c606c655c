"""The walk of Python frames, on the oldest kernel that is supported."""

import shutil
from pathlib import Path

from support import guest, pprof
from support.everprof import EVERPROF, PROGRAMS

LIBRARY = Path("usr/lib/python3.11")


def test_python_frames(tmp_path):
    root = tmp_path / "root"
    guest.make_root(root, Path(__file__).with_name("python_init"), (EVERPROF, "/usr/bin/python3.11"))
    shutil.copytree("/" / LIBRARY / "encodings", root / LIBRARY / "encodings")
    shutil.copy(PROGRAMS / "python/brief.py", root)
    guest.boot(guest.Kernel(), root, tmp_path)

    assert (tmp_path / "python.pb.gz").exists(), (tmp_path / "python.log").read_text()
    profile = pprof.read(tmp_path / "python.pb.gz")

    def runs_script(sample):
        return {"Py_RunMain", "PyEval_EvalCode"} <= set(sample.names)

    assert profile.share(lambda sample: sample.calls("<module>", "main", "Errand.run"), runs_script) > 0.9
