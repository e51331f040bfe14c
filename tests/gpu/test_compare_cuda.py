"""`assay compare` on programs that use the GPU."""

import json

import pytest


def test_tuned_spikes_are_identical_and_faster(assay, build, check_record, tmp_path):
    plain = f"'{build}/bin/assay-example-spikes' --device cuda --neurons 20000 --edge-count 2000000"
    options = ["--range", "simulate", "--pairs", "7", "--require", "faster", "-o", "record"]
    assay("compare", plain, f"{plain} --tuned", *options)
    record = check_record(json.loads((tmp_path / "record" / "record.json").read_text()))
    assert record["checked"] == ["digest 'spikes'"]
    assert [arm["outputs"] for arm in record["arms"]] == ["right", "right"]
    assay("verify", "record")


def test_energy_and_device_memory_are_compared(assay, cuda_truth, tmp_path):
    short, long = (f"'{cuda_truth}' device-bound {seconds}" for seconds in (0.6, 1.8))
    assay("compare", short, long, "--judge", "energy", "--pairs", "1", "-w", "0", "-o", "record")
    record = json.loads((tmp_path / "record" / "record.json").read_text())
    ratios = {item["metric"]: item["median_ratio"] for item in record["comparisons"]}
    assert 1.5 < ratios["energy.joules"] < 4
    assert ratios["memory.peak_bytes"] == pytest.approx(1, abs=0.01)
    assert "gpu-busy" not in record["flags"]
