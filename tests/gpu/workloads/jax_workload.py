"""A JAX workload: one compiled function, called a known number of times."""

import os

# Otherwise JAX takes three quarters of the card's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy

from truth import Truth

STEPS = 137


@jax.jit
def step(values):
    return values * 2 - values + 1


def main():
    start = numpy.zeros(1 << 20, numpy.float32)
    values = jax.device_put(start, jax.devices("gpu")[0])
    for _ in range(STEPS):
        values = step(values)
    assert (numpy.asarray(values) == STEPS).all()

    # XLA chooses the kernels, and whether to launch them as graphs, so only bounds are known.
    at_least = {
        "device_time.kernel_records": STEPS,
        "copies.host_to_device_bytes": start.nbytes,
        "copies.device_to_host_bytes": start.nbytes,
    }
    Truth(at_least=at_least, facts={"steps": STEPS}).print()


if __name__ == "__main__":
    main()
