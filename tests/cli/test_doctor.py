from microdet.inference.runtime import why_no_cuda

from .running import microdet


def test_it_says_which_provider_runs_and_why(viky_cti, monkeypatch):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(viky_cti.parent))
    run = microdet("doctor")
    lines = dict(line.split(": ", 1) for line in run.stdout.splitlines())
    assert run.returncode == 0
    assert (why_no_cuda() or "CUDA works") in lines["provider"]
    assert "finds 0 " not in lines["detection"]
    assert "genicam:0" in lines["cameras"]
    assert lines["training"].startswith("torch")
