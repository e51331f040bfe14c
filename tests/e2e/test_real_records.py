"""Records of each kind, as released versions wrote them: they open, verify and say what happened.

Never remake one. A new format gets fixtures of its own beside these.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from ledgers import check_state, marks, owners
from support import GIB, MIB, by_name

ROOT = Path(__file__).resolve().parents[2]
PLAIN = ROOT / "examples" / "records" / "spikes-h200"
GRAPHS = ROOT / "tests" / "fixtures" / "spikes-graphs-h200"
RECORDS = sorted(path for top in (PLAIN, GRAPHS) for path in top.parent.iterdir() if path.is_dir())


def recomputed(assay, record, tmp_path):
    """The figures from the raw data alone, which is what an unfinished record gets."""
    copy = tmp_path / "copy"
    copy.mkdir()
    for raw in record.glob("*.zst"):
        (copy / raw.name).write_bytes(raw.read_bytes())
    stored = json.loads((record / "record.json").read_text())
    kept = {key: stored[key] for key in ("schema_version", "kind", "provenance")}
    (copy / "record.json").write_text(
        json.dumps({**kept, "status": "incomplete", "unavailable": {}})
    )
    return json.loads(assay("report", "--format", "json", copy).stdout)


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.name)
def test_it_opens_whole(assay, check_record, record):
    verdict = json.loads(assay("verify", "--format", "json", record).stdout)
    assert (verdict["result"], verdict["problems"]) == ("verified", [])
    # The two oldest have no ledger. No other figure has been corrected since its record was made.
    assert all(record in (PLAIN, GRAPHS) and "memory" in line for line in verdict["revised"])
    check_record(json.loads(assay("report", "--format", "json", record).stdout))
    assert "passed" in assay("report", "--full", record).stdout


def test_a_stored_pack_still_replays(assay, tmp_path):
    np.save(tmp_path / "x.npy", np.int32([2, 3, 4, 5]))
    assay("replay", GRAPHS.with_name("bump-pack"), "--view=x=x:i32:4", "--expect=x=x.npy")


def test_a_stored_snapshot_still_opens(assay):
    snapshot = GRAPHS.with_name("snapshot-cpu.json")
    assert "start" in assay("diff", snapshot, snapshot).stdout


def test_kernel_records_match_the_launches_and_the_model(assay, tmp_path):
    record = recomputed(assay, PLAIN, tmp_path)
    assert record["device_time"]["kernel_records"] == record["launches"]
    assert {kernel["name"]: kernel["count"] for kernel in record["kernels"]}[
        "update_neurons"
    ] == 1000
    steps = [phase["device_seconds"] for phase in record["phases"] if phase["depth"] == 1]
    assert sum(steps) == pytest.approx(record["device_time"]["busy_seconds"], rel=0.001)
    assert record["diagnosis"]["kind"] == "launch-bound"


def test_energy_agrees_with_the_power_readings(assay, tmp_path):
    record = recomputed(assay, GRAPHS, tmp_path)
    (device,) = record["devices"]
    mean_watts = record["energy"]["joules"] / record["wall_seconds"]
    assert 0.8 * device["power"]["max_watts"] < mean_watts < device["power"]["max_watts"]
    assert record["graph_launches"] == -(-50_000 // 72)


def test_a_spike_a_leak_and_a_failure_are_as_planted(assay, tmp_path):
    """tests/gpu/cuda_memory/history.cu"""
    record = GRAPHS.with_name("memory-history-h200")
    (ledger,) = recomputed(assay, record, tmp_path)["memory"]["ledgers"]
    (failure,) = ledger["failures"]
    for state in ledger["peak"], failure, *ledger["marks"]:
        check_state(state, "process")
    assert owners(ledger["peak"])["the program"] == GIB
    assert owners(marks(ledger)["leaked"])["the program"] == 40 * MIB
    assert by_name(ledger["phases"], "growth_bytes") == {"leaky": 36 * MIB, "steady": 0}
    assert failure["requested_bytes"] > failure["total_bytes"]
    report = assay("report", record).stdout
    assert "plant_failure" in report
    assert "plant_leak" in report


def test_the_tuned_attention_was_right_and_faster_in_every_layer(assay, tmp_path):
    record = recomputed(assay, GRAPHS.with_name("attention-replay-h200"), tmp_path)
    assert [launch["outcome"] for launch in record["launches"]] == ["right"] * 5
    for launch, comparison in zip(record["launches"], record["comparisons"], strict=True):
        assert launch["candidate"]["result_sha256"] == launch["reference_sha256"]
        assert (comparison["pairs"], comparison["speed"]) == (64, "faster")
        seconds = launch["baseline"]["median_seconds"]
        assert comparison["ci_high"] - comparison["ci_low"] >= comparison["tick_seconds"] / seconds


@pytest.mark.parametrize(
    ("name", "requirement", "meant"),
    [
        ("attention-replay-h200", "launches[0].outcome!=wrng", "wrong"),
        ("attention-replay-h200", "launches[0].baseline.views[out].result!=diferent", "different"),
        ("double-bench-cpu", "rows[0].callables[0].outputs[0].result!=diferent", "different"),
        ("sum-task-cpu", "memory.peak_bytes<=40MiB", "memory.peak_"),
    ],
)
def test_a_misspelt_requirement_passes_no_kind_of_record(assay, name, requirement, meant):
    result = assay("report", "--require", requirement, GRAPHS.with_name(name), status=2)
    assert f"did you mean {meant}" in result.stderr


def test_benches_of_other_sizes_are_unlike(assay, tmp_path):
    stored = GRAPHS.with_name("double-bench-cpu")
    (tmp_path / "larger").mkdir()
    document = (stored / "record.json").read_text().replace("4096", "8192")
    (tmp_path / "larger" / "record.json").write_text(document)
    (unlike,) = json.loads(assay("diff", "--format=json", stored, "larger").stdout)["unlike"]
    assert (unlike["about"], unlike["a"], unlike["b"]) == ("input", [4096], [8192])
