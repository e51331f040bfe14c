"""The kernel of the Triton workload, apart so that the other workloads don't need Triton."""

import triton
import triton.language as tl


@triton.jit
def halve_and_add_one(values, block: tl.constexpr):
    addresses = values + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(addresses, tl.load(addresses) * 0.5 + 1.0)
