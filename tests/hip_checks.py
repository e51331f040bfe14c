"""What must hold for HIP, from a program's audit to a verdict, on the programs of tests/twins.

A suite inherits the checks and gives `hip`, the environment in which HIP has a device.
"""

import json
import os
import re

import numpy as np
import pytest

from loading import MIB, MIXED_SIZES, write_checkpoint

# What tests/twins/program.hip does.
VALUES = np.arange(1000, dtype=np.uint32) + 10
BLENDS = [VALUES * factor + 5 for factor in (2, 3)]
VIEW = "--view=out=arg0:u32:1000"


def forwarder_environment(build, environment):
    """Puts tests/forwarder in the place of HIP's runtime."""
    root = build / "tests" / "forwarder"
    if not (root / "lib" / "libamdhip64.so").exists():
        pytest.skip("needs a build with nvcc, clang 19 and HIP's headers and runtime")
    later = environment.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH"))
    return environment | {
        "LD_LIBRARY_PATH": ":".join(filter(None, [str(root / "lib"), later])),
        "ROCM_PATH": str(root),
        "ASSAY_HIP": "1",
    }


class Workbench:
    """Runs the command on the program and its candidates, and checks and verifies each record."""

    def __init__(self, build, assay, check_record, folder, environment):
        self.modules = build / "tests" / "twins" / "modules"
        self.program = [build / "tests" / "bin" / "hip-truth", self.modules / "baseline.hsaco"]
        self.assay, self.check_record = assay, check_record
        self.folder, self.environment = folder, environment

    def record(self, command, *words, status=0, **settings):
        environment = self.environment | {name: str(value) for name, value in settings.items()}
        result = self.assay(command, "-o", command, *words, status=status, env=environment)
        self.assay("verify", command)
        self.report = " ".join((result.stdout + result.stderr).split())
        return self.check_record(json.loads((self.folder / command / "record.json").read_text()))

    def capture(self, kernel, *options):
        return self.record("capture", "-k", kernel, *options, "--", *self.program)

    def judge(self, candidate, *options, **keywords):
        """Gives the record of a candidate's trial on the first launch of `blend`."""
        self.capture("blend")
        module = self.modules / f"{candidate}.hsaco"
        return self.record("replay", "capture", "--candidate", module, VIEW, *options, **keywords)


class HipChecks:
    @pytest.fixture
    def bench(self, build, assay, check_record, tmp_path, hip):
        bench = Workbench(build, assay, check_record, tmp_path, hip)
        if not bench.program[0].exists():
            pytest.skip("needs a build with clang 19 and HIP's headers and runtime")
        return bench

    def test_each_call_is_counted_once(self, bench):
        record = bench.record("run", "--", *bench.program)
        assert [device["api"] for device in record["devices"]] == ["hip"]
        assert record["launches"] == 3
        copies = record["copies"]
        assert (copies["host_to_device_bytes"], copies["device_to_host_bytes"]) == (8, 4000)
        (ledger,) = record["memory"]["ledgers"]
        owners = {owner["name"]: owner["bytes"] for owner in ledger["peak"]["owners"]}
        assert (ledger["basis"], owners) == ("requests", {"the program": 2 * VALUES.nbytes + MIB})

    @pytest.mark.parametrize(
        ("kernel", "options", "truth"),
        [
            ("count_up", [], VALUES),
            ("blend", [], BLENDS[0]),
            ("blend", ["--skip=1", "--reachable"], BLENDS[1]),
        ],
        ids=["chevrons", "parameters", "buffer"],
    )
    def test_a_captured_launch_is_reproduced(self, bench, kernel, options, truth):
        bench.capture(kernel, *options)
        np.save(bench.folder / "truth.npy", truth)
        record = bench.record("replay", "capture", VIEW, "--expect=out=truth.npy")
        assert [launch["outcome"] for launch in record["launches"]] == ["reproduced"]
        assert record["device"]["id"] == "hip:0"

    @pytest.mark.parametrize("cache", ["warm", "cold"])
    def test_a_right_candidate_is_found_faster(self, bench, cache):
        record = bench.judge("faster", "--require=faster", "--l2", cache)
        assert record["launches"][0]["outcome"] == "right"
        self.check_times(record)

    def check_times(self, record):
        """The candidate does a quarter of the work, and a launch costs something too."""
        assert 0.2 < record["comparisons"][0]["median_ratio"] < 0.9

    def test_a_wrong_candidate_is_told_by_its_element(self, bench):
        (launch,) = bench.judge("wrong", status=1)["launches"]
        assert launch["outcome"] == "wrong"
        assert f"[100] is {BLENDS[0][100] + 1} in place of {BLENDS[0][100]}" in launch["reason"]

    def test_another_signature_is_refused(self, bench):
        (launch,) = bench.judge("other_signature", status=2)["launches"]
        assert launch["outcome"] == "bad_input"
        assert "8 bytes" in launch["reason"] and "4 bytes" in launch["reason"]

    def test_another_architecture_is_refused_by_name(self, bench):
        record = bench.judge("other_architecture", status=2)
        (launch,) = record["launches"]
        assert launch["outcome"] == "bad_input"
        own = record["device"]["architecture"].split(":")[0]
        assert set(re.findall(r"gfx\w+", launch["reason"])) == {"gfx900", own}

    def test_a_checkpoint_is_uploaded(self, bench):
        write_checkpoint(bench.folder / "model", MIXED_SIZES)
        options = ["--upload", "--device=hip:0", "--method=auto", "--cache=warm", "--pairs=1"]
        record = bench.record("load", "model", *options)
        assert (record["device"]["id"], record["verified_runs"]) == ("hip:0", 2)


class ForwarderChecks(HipChecks):
    """With the faults that only the forwarder makes on demand."""

    @pytest.mark.parametrize("fault", ["NEGATIVE", "IMPOSSIBLE"])
    def test_spoilt_times_are_discarded_and_counted(self, bench, fault):
        record = bench.judge("faster", **{f"FORWARDER_{fault}_EVERY": 3})
        self.check_times(record)
        log = (bench.folder / "replay" / record["launches"][0]["log"]).read_text()
        spoilt = log.count("forwarder: spoilt the time of a run")
        (comparison,) = record["comparisons"]
        # Of every three times, one was spoilt and two made a pair.
        assert comparison["discarded_times"] == spoilt >= comparison["pairs"] > 0
        assert f"impossible time for {spoilt} of the runs" in bench.report
        assert "forwarder: spoilt the time of a delay" in log
        assert 0 < comparison["tick_seconds"] < 1e-5

    def test_a_timer_that_is_always_wrong_gives_no_verdict_on_speed(self, bench):
        record = bench.judge("faster", status=3, FORWARDER_NEGATIVE_EVERY=1)
        (launch,), (comparison,) = record["launches"], record["comparisons"]
        assert launch["outcome"] == "unavailable"
        assert "only impossible times" in launch["reason"]
        assert (comparison["speed"], comparison["median_ratio"]) == (None, None)

    def test_a_runtime_without_virtual_memory_is_named(self, bench):
        (launch,) = bench.judge("faster", status=3, FORWARDER_NO_VIRTUAL_MEMORY=1)["launches"]
        assert launch["outcome"] == "unavailable"
        assert "needs virtual memory" in launch["reason"]
        assert "ROCm 6" in bench.report
