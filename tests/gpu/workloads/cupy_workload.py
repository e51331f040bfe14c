"""A CuPy workload: a kernel compiled at run time, launched a known number of times."""

import cupy
from cupy.cuda import nvtx

from truth import Truth

STEPS = 211
BLOCKS = 1024
THREADS = 256
SOURCE = """
extern "C" __global__ void add_one(float *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}
"""


def main():
    add_one = cupy.RawKernel(SOURCE, "add_one")
    values = cupy.zeros(BLOCKS * THREADS, cupy.float32)

    nvtx.RangePush("steps")
    for _ in range(STEPS):
        add_one((BLOCKS,), (THREADS,), (values,))
    nvtx.RangePop()

    nvtx.RangePush("download")
    result = values.get()
    nvtx.RangePop()
    assert (result == STEPS).all()

    exact = {
        "phases[steps].launches": STEPS,
        "phases[download].copied_bytes": result.nbytes,
        "kernels[add_one].count": STEPS,
    }
    Truth(exact=exact).print()


if __name__ == "__main__":
    main()
