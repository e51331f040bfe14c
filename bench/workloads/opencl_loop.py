"""A steady PyOpenCL loop with two phases and a counter: opencl_loop.py LIBASSAY SECONDS."""

import ctypes
import sys
import time

import numpy
import pyopencl

from truth import Truth

SOURCE = "kernel void add_one(global int *values) { values[get_global_id(0)] += 1; }"


def main(library: str, seconds: float) -> None:
    marks = ctypes.CDLL(library)
    context = pyopencl.create_some_context(interactive=False)
    queue = pyopencl.CommandQueue(context)
    add_one = pyopencl.Program(context, SOURCE).build().add_one
    values = numpy.zeros(1024, numpy.int32)
    buffer = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, values.nbytes)
    pyopencl.enqueue_copy(queue, buffer, values)

    steps = 0
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        marks.assay_phase_begin(b"advance")
        add_one(queue, values.shape, None, buffer)
        marks.assay_phase_end()
        marks.assay_phase_begin(b"read-back")
        pyopencl.enqueue_copy(queue, values, buffer)
        marks.assay_phase_end()
        marks.assay_count(b"steps", ctypes.c_double(1))
        steps += 1
    assert (values == steps).all()

    exact: dict[str, float] = {
        "launches": steps,
        "counters[steps].total": steps,
        "phases[advance].launches": steps,
        "phases[read-back].copied_bytes": steps * values.nbytes,
        "copies.host_to_device_bytes": values.nbytes,
        "kernels[add_one].count": steps,
    }
    Truth(exact=exact).print()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
