"""Hardware counters against copies of known size."""

import json

import pytest

from claims import read_truth


@pytest.fixture
def count(audit, build):
    program = build / "tests" / "bin" / "cuda-counters"
    if not program.exists():
        pytest.skip("needs a build with the tests and with nvcc")

    def run(words, *options):
        result = audit([program, *words.split()], *options)
        print(result.stderr)
        if "CUPTI error 35" in result.stdout + json.dumps(result.record):
            pytest.skip("needs the privilege to read hardware counters")
        return result

    return run


def check_copy(record, output):
    counters = record["hardware_counters"]
    copied = pytest.approx(read_truth(output)["facts"]["copied_bytes"], rel=0.01)
    assert counters["dram_read_bytes"] == copied, record["unavailable"]
    assert counters["dram_written_bytes"] == copied
    assert counters["l2_bytes"] > 2 * counters["dram_read_bytes"]
    assert counters["l2_request_hit_percent"] < 5


@pytest.mark.parametrize(
    ("mode", "options", "spans"),
    [
        ("occurrences", ("--range", "counted"), 4),
        ("capture", ("--range", "counted", "--kernels"), 2),
        ("concurrent", ("--range", "counted"), 1),
        ("contexts", (), 2),
    ],
)
def test_a_run_counts_what_was_copied(count, mode, options, spans):
    result = count(mode, "--counters", "--timeout=20", *options)
    check_copy(result.record, result.stdout)
    assert result.record["hardware_counters"]["inside"]["spans"] == spans


def test_tasks_are_counted_one_after_another_beside_the_agent(count):
    result = count("tasks sm__ctas_launched.sum")
    streaming, end = json.JSONDecoder().raw_decode(result.stdout)
    resident, _ = json.JSONDecoder().raw_decode(result.stdout[end:].lstrip())
    facts = read_truth(result.stdout)["facts"]
    check_copy(streaming, result.stdout)
    counters = streaming["hardware_counters"]
    assert counters["metrics"][0]["value"] == facts["copied_bytes"] / 4096
    assert counters["inside"]["graph_launches"] == counters["inside"]["tasks"]
    assert counters["inside"]["launches"] == 0

    counters = resident["hardware_counters"]
    assert counters["dram_read_bytes"] < facts["resident_bytes_copied"] / 100
    assert counters["l2_bytes"] >= 2 * facts["resident_bytes_copied"]
    # Even for resident data this depends on the card: 49% on an H100, and 82% on an H200.
    assert counters["l2_request_hit_percent"] > 30
    assert streaming["hardware_counters"]["l2_request_hit_percent"] < 5
    assert counters["l2_sector_hit_percent"] > 90
