"""The walk of Python frames."""


def test_python_frames(needs_bpf, machine):
    machine.run("PYTHONHOME=/usr everprof record -F 199 -- python3.11 -S /brief.py 1.5")

    def runs_script(sample):
        return {"Py_RunMain", "PyEval_EvalCode"} <= set(sample.names)

    def has_python_frames(sample):
        return sample.calls("<module>", "main", "Errand.run")

    assert machine.profile().share(has_python_frames, runs_script) > 0.9
