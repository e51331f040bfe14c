"""assay load: on the host, on OpenCL, and on the stand-in driver."""

import json
import re
import signal
import subprocess
import time

import pytest

from loading import MIB, MIXED_SIZES, Checkpoint, Host, write_checkpoint
from support import unwrapped

METHODS = ["none", "advice", "populate", "stream", "direct", "auto"]
QUICK = ["--pairs=1", "--cache=warm"]


@pytest.fixture
def load(assay, check_record, tmp_path):
    """Measures tmp_path/model, and gives the checked record with its report."""
    write_checkpoint(tmp_path / "model", MIXED_SIZES)

    def run(*options, output="record", **keywords):
        result = assay("load", "model", "-o", output, *options, **keywords)
        record = check_record(json.loads((tmp_path / output / "record.json").read_text()))
        assay("verify", output)
        return record, unwrapped(result.stdout + result.stderr)

    return run


def methods(record, condition=0):
    return {method["name"]: method for method in record["conditions"][condition]["methods"]}


def test_a_gate_gives_a_rate_in_decimal_units(load):
    record, report = load(*QUICK, "--require=conditions[warm].methods[auto].bytes_per_second>1")
    number, prefix = re.search(r"it is ([\d.]+) ([kMG])B/s", report).groups()
    shown = float(number) * {"k": 1e3, "M": 1e6, "G": 1e9}[prefix]
    assert shown == pytest.approx(methods(record)["auto"]["bytes_per_second"], rel=0.006)


def test_every_method_is_timed_in_both_states(load):
    record, report = load("--pairs=12")
    total = sum(MIXED_SIZES)
    assert (record["status"], record["verified_runs"]) == ("passed", 2 * 12 * len(METHODS))
    assert (record["selection"]["size_bytes"], record["device"]["id"]) == (total, "host")
    warm, evicted = record["conditions"]
    assert warm["least_resident_share"] == 1
    assert evicted["most_resident_share"] < 0.5 or "still resident" in report
    for index, condition in enumerate(record["conditions"]):
        timed = methods(record, index)
        assert list(timed) == METHODS
        for method in timed.values():
            assert method["bytes_per_second"] * method["median_seconds"] == pytest.approx(total)
            assert 0 < method["preparation_seconds"] < method["median_seconds"]
        assert condition["fastest"] == min(timed, key=lambda name: timed[name]["median_seconds"])
        assert f"{condition['recommended']} when {condition['name']}" in report
        assert timed["stream"]["direct_bytes"] == 0
    assert methods(record)["auto"]["direct_bytes"] == 0
    assert [(c["condition"], c["candidate"]) for c in record["comparisons"]] == [
        (state, name) for state in ("warm", "evicted") for name in METHODS[1:]
    ]
    assert all(c["ci_low"] <= c["median_ratio"] <= c["ci_high"] for c in record["comparisons"])
    assert "the whole checkpoint" in report
    assert "cold" not in report


def test_chosen_tensors_alone_are_evicted_and_the_scope_says_so(load, build, tmp_path):
    record, report = load("--tensor=t3", "--tensor=t[02]", "--cache=evicted", "--pairs=1")
    assert record["selection"]["size_bytes"] == sum(MIXED_SIZES[i] for i in (0, 2, 3))
    with Checkpoint(build, tmp_path / "model") as model:
        host = Host()
        other = (model.numbers["t1504"], 0, 5 * MIB, host.allocate(5 * MIB))
        assert model.load([other], slot_bytes=MIB // 4).direct_bytes == 0
    assert "doesn't qualify the whole model's load" in report


def test_the_budget_decides_the_pairs(load):
    options = ["--method=auto", "--cache=warm", "--tensor=t2"]
    assert load(*options, "--budget=1ms")[0]["comparisons"][0]["pairs"] == 1
    record, _ = load(*options, "--budget=1h", output="long")
    assert (record["comparisons"][0]["pairs"], record["verified_runs"]) == (12, 26)


def test_uploads_are_verified_on_opencl(load):
    record, report = load("--device=opencl:0", *QUICK, "--tune=threads=3,slot=64K")
    assert (record["device"]["id"], record["verified_runs"]) == ("opencl:0", 7)
    tuned = methods(record)["auto threads=3,slot=64K"]
    assert (tuned["threads"], tuned["slot_bytes"]) == (3, 65536)
    assert "auto #6 auto threads=3,slot=64K" in report


def test_uploads_are_verified_on_cuda_and_fallbacks_are_told(load, loading_standins):
    env = loading_standins(no_direct=1, no_populate=1, stranger=1)
    record, report = load("--upload", *QUICK, env=env)
    assert (record["device"]["id"], record["limit"]["kind"]) == ("cuda:0", "pinned copy")
    assert (record["verified_runs"], record["conditions"][0]["resident_share"]) == (6, None)
    assert [name for name, m in methods(record).items() if m["fallback"]] == ["populate", "direct"]
    assert "O_DIRECT was refused" in report
    assert "Linux 5.14" in report


def test_uploads_are_verified_on_hip(load, hip_standins):
    env = hip_standins()
    root = env.pop("ROCM_PATH")
    record, _ = load("--upload", "--hip-root", root, *QUICK, env=env)
    assert (record["device"]["id"], record["limit"]["kind"]) == ("hip:0", "pinned copy")
    assert (record["status"], record["verified_runs"]) == ("passed", len(METHODS))

    env = hip_standins(lose_copy=20)
    record, _ = load("--device=hip:0", *QUICK, output="lost", env=env, status=1)
    assert record["mismatched_runs"] == 1


def test_a_hip_that_is_not_there_is_named(assay, hip_standins, tmp_path):
    write_checkpoint(tmp_path / "model", [999])
    result = assay("load", "model", "--device=hip:1", env=hip_standins(), status=2)
    assert "there is no hip:1" in result.stderr
    result = assay("load", "model", "--device=hip:0", "--hip-root", tmp_path, status=2)
    assert "no libamdhip64" in result.stderr
    env = hip_standins() | {"CUDA_VISIBLE_DEVICES": ""}
    result = assay("load", "model", "--device=hip:0", env=env, status=3)
    assert "HIP finds no device" in result.stderr


def test_one_wrong_byte_fails_everything(load, loading_standins):
    record, report = load("--upload", *QUICK, env=loading_standins(lose_copy=20), status=1)
    assert (record["status"], record["mismatched_runs"]) == ("failed", 1)
    assert {comparison["speed"] for comparison in record["comparisons"]} == {None}
    assert record["conditions"][0]["recommended"] is None
    assert "the wrong bytes" in report


def test_the_checksum_depends_on_order(assay, tmp_path):
    tensors = write_checkpoint(tmp_path / "a", [999, 999])
    head = (tmp_path / "a").read_bytes()[: -2 * 999]
    (tmp_path / "b").write_bytes(head + tensors["t1"] + tensors["t0"])
    results = [assay("load", name, *QUICK, "--format=json").stdout for name in "aab"]
    first, again, swapped = (json.loads(result)["selection"]["checksum"] for result in results)
    assert first == again != swapped


def test_too_little_device_memory_is_an_error(load, loading_standins):
    record, report = load("--device=cuda:0", env=loading_standins(most_bytes=MIB), status=3)
    assert record["status"] == "error"
    assert "cuda:0 has too little memory" in report


def test_a_file_that_shrinks_under_a_mapping_is_an_error(load, loading_standins):
    record, report = load(*QUICK, env=loading_standins(shrink="model"), status=2)
    assert record["status"] == "error"
    assert "model shrank" in report


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--tensor=t00", "did you mean 't0'"),
        ("--tensor=t1", "no byte to load"),
        ("--method=none", "against none"),
        ("--method=fast", "--method takes"),
        ("--tune=depth=0", "depth must be"),
        ("--device=gpu", "names no device"),
    ],
)
def test_bad_usage_leaves_no_record(assay, tmp_path, option, words):
    write_checkpoint(tmp_path / "model", [5, 0])
    assert words in unwrapped(assay("load", "model", "-o", "record", option, status=2).stderr)
    assert not (tmp_path / "record").exists()


def test_an_interrupted_record_is_sealed_and_incomplete(build, assay, tmp_path):
    write_checkpoint(tmp_path / "model", [MIB])
    command = [build / "bin" / "assay", "load", "model", "-o", "record", "--pairs=10000", "-q"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not (tmp_path / "record" / "record.json").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 128 + signal.SIGTERM
    assay("verify", "record")
    assert json.loads((tmp_path / "record" / "record.json").read_text())["status"] == "incomplete"
