"""Launches, copies, waits and kernel times on OpenCL, against what the program did."""

import sys

import pytest

from support import between, by_name, reason, told, unwrapped

OPENING_BYTES = 2 << 20  # `open` makes two buffers from host memory

WORK = """open
    repeat 3 [ upload 1000 ] upload-later 24
    repeat 7 [ launch quick ] launch slow be-refused
    copy 4096 copy 4 fill 512 finish
    download-rectangle 16 5 download 8 tell-runs"""


@pytest.mark.parametrize("options", [(), ("--kernels",)])
def test_every_call_is_counted_exactly(measure, options):
    result = measure(WORK, *options)
    record = result.record
    assert told(result.stdout, "runs") == [7]
    assert (record["status"], record["launches"], record["graph_launches"]) == ("passed", 8, 0)
    assert record["copies"] == {
        "count": 2 + 8,
        "bytes": OPENING_BYTES + 3024 + 88 + 4100,
        "host_to_device_bytes": OPENING_BYTES + 3024,
        "device_to_host_bytes": 88,
        "device_to_device_bytes": 4100,
    }
    assert record["waits"]["count"] == 6
    assert 0 < record["waits"]["copy_seconds"] < record["waits"]["seconds"] < record["wall_seconds"]


def test_threads_lose_no_launch(measure):
    steps = "open launch quick finish repeat 4 [ thread [ repeat 1500 [ launch quick ] ] ] join"
    record = measure(f"{steps} finish", "--kernels").record
    assert record["launches"] == 6001
    assert by_name(record["kernels"], "count") == {"quick": 6001}


def test_a_wait_lasts_as_long_as_the_call(measure):
    result = measure("open launch-gated 300 stamp before finish stamp after")
    outside = between(result.stdout, "before", "after")
    assert outside - 0.15 < result.record["waits"]["seconds"] <= outside


def test_a_device_that_was_given_nothing_has_a_true_zero(measure):
    record = measure("open").record
    assert (record["launches"], record["waits"]["count"]) == (0, 0)
    assert record["copies"]["device_to_host_bytes"] == 0
    assert "launched nothing" in record["diagnosis"]["text"]


def test_a_cpu_device_has_no_gpu_figures_and_says_so_once(measure):
    result = measure("open launch quick finish")
    (device,) = result.record["devices"]
    assert (device["api"], device["is_gpu"]) == ("opencl", False)
    assert "no GPU" in reason(result.record, "energy.joules")
    assert "--kernels" in reason(result.record, "kernels")
    assert result.stderr.count("Unavailable") == 1


def test_kernel_times_are_the_programs_own_event_times(measure):
    steps = """open profiling-queue
        begin heavy repeat 5 [ launch-timed slow ] end
        sleep 100
        begin light repeat 20 [ launch-timed quick ] end"""
    result = measure(steps, "--kernels")
    kernels = {kernel["name"]: kernel for kernel in result.record["kernels"]}
    for name, phase in [("slow", "heavy"), ("quick", "light")]:
        times, kernel = told(result.stdout, name), kernels.pop(name)
        assert kernel["count"] == len(times)
        assert kernel["device_seconds"] == pytest.approx(sum(times))
        assert (kernel["min_seconds"], kernel["max_seconds"]) == (min(times), max(times))
        assert result.phase(phase)["device_seconds"] == pytest.approx(sum(times))
    assert not kernels

    device = result.record["device_time"]
    assert (device["kernel_records"], device["missing_records"]) == (25, 0)
    assert device["longest_gap_seconds"] >= 0.1
    assert device["busy_seconds"] + device["idle_seconds"] < result.record["wall_seconds"]


def test_a_kernel_belongs_to_the_phase_that_launched_it(measure):
    steps = "open begin submit launch-gated 100 launch slow end begin await finish end"
    result = measure(steps, "--kernels")
    busy = result.record["device_time"]["busy_seconds"]
    assert result.phase("submit")["device_seconds"] == busy > 0
    assert result.phase("await")["device_seconds"] == 0
    assert (result.phase("submit")["waits"], result.phase("await")["waits"]) == (0, 1)


def test_launches_that_outnumber_records_are_reported(measure):
    steps = "open repeat 3 [ launch quick ] finish sleep 500 launch-gated 60000 _exit 0"
    result = measure(steps, "--kernels")
    assert result.record["launches"] == 4
    assert result.record["device_time"]["missing_records"] == 1
    assert "outnumber kernel records: 1 of 4" in unwrapped(result.stderr)


def test_no_records_at_all_is_not_zero_device_time(measure):
    result = measure("open launch-gated 60000 _exit 0", "--kernels")
    assert "outnumber" in reason(result.record, "device_time")
    assert "outnumber" in result.stderr


def test_a_long_start_is_diagnosed(measure):
    record = measure("open sleep 1500 fill 4 launch quick").record
    assert record["startup_seconds"] >= 1.5
    assert record["diagnosis"]["kind"] == "mostly-start-up"


def test_a_stall_is_diagnosed_in_its_phase(measure):
    steps = "open launch quick finish begin loop repeat 5 [ launch-gated 100 begin readback"
    result = measure(f"{steps} download 4 end ] end", "--kernels", "--range", "loop")
    diagnosis = result.record["diagnosis"]
    assert (diagnosis["kind"], diagnosis["phase"]) == ("stalled-on-waits", "readback")


PYOPENCL = """
import numpy, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
values = numpy.zeros(1000, numpy.int32)
buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, values.nbytes)
cl.enqueue_copy(queue, buffer, values)
source = "kernel void bump(global int *values) { values[get_global_id(0)]++; }"
bump = cl.Program(queue.context, source).build().bump
for _ in range(37):
    bump(queue, values.shape, None, buffer)
cl.enqueue_copy(queue, values, buffer)
print(values.sum())
"""


def test_a_pyopencl_program_is_audited(audit):
    result = audit([sys.executable, "-c", PYOPENCL], "--kernels")
    record = result.record
    assert result.stdout == "37000\n"
    assert record["launches"] == 37
    assert by_name(record["kernels"], "count") == {"bump": 37}
    assert record["copies"]["host_to_device_bytes"] == 4000
    assert record["copies"]["device_to_host_bytes"] == 4000


def test_clpeak_is_audited(audit):
    result = audit(["clpeak", "-p", "0", "-d", "0", "--kernel-latency"], "--kernels")
    record = result.record
    assert "latency" in result.stdout
    assert record["launches"] == sum(by_name(record["kernels"], "count").values()) > 100
    assert 0 < record["device_time"]["busy_seconds"] < record["wall_seconds"]
