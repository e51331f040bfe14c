"""Are unmodified programs of each framework audited?

Each workload prints the figures that it knows of its own run, and the record must bear them out.
"""

import shutil
from collections.abc import Iterator
from functools import partial

from claims import figure
from harness import (
    NotMeasurableError,
    Row,
    audit,
    main,
    opencl_loop,
    require,
    truth_row,
    verdict,
    workload,
)

CUDA_PROGRAMS = {
    "PyTorch, eager": ("torch", "torch_workloads.py", "eager"),
    "PyTorch, graphs": ("torch", "torch_workloads.py", "graph"),
    "Triton": ("triton", "torch_workloads.py", "triton"),
    "JAX": ("jax", "jax_workload.py"),
    "CuPy": ("cupy", "cupy_workload.py"),
}


def cuda_program(name: str) -> Iterator[Row]:
    module, *command = CUDA_PROGRAMS[name]
    require("cuda", module)
    yield truth_row(name, workload(*command))


def pyopencl() -> Iterator[Row]:
    yield truth_row("PyOpenCL", opencl_loop(0.5))


def clpeak() -> Iterator[Row]:
    """It prints no count of its own, so the launches are held against the device's records."""
    require("opencl")
    if not shutil.which("clpeak"):
        raise NotMeasurableError("needs clpeak")
    record, output = audit(["clpeak", "--kernel-latency"], "--kernels")
    launches, timed = record["launches"], figure(record, "device_time.kernel_records")
    met = bool(launches) and launches == timed and "latency" in output
    measured = f"{launches} launches, {timed} timed"
    yield Row("clpeak", measured, "all timed", verdict(met), {"launches": launches, "timed": timed})


if __name__ == "__main__":
    on_cuda = {name: partial(cuda_program, name) for name in CUDA_PROGRAMS}
    main(__doc__, {**on_cuda, "PyOpenCL": pyopencl, "clpeak": clpeak})
