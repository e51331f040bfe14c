"""How much memory does a default audit add to the measured process?

The program reads its own resident size when its work is done. That includes the pages of CUPTI and
of the rings that it shares with `assay`.
"""

import statistics
from collections.abc import Iterator

from claims import read_truth
from harness import MIB, Row, audit, cuda_truth, main, opencl_loop, run, torch_workloads, verdict

LIMIT_BYTES = 32 * MIB


def resident_bytes(output: str) -> float:
    return float(read_truth(output)["facts"]["resident_bytes"])


def added_memory(what: str, command: list[str], runs: int) -> Iterator[Row]:
    bare, audited = [], []
    for _ in range(runs):
        bare.append(resident_bytes(run(command)))
        record, output = audit(command)
        if not record["launches"]:
            raise RuntimeError(f"{what}: Assay counted no launch, so its agent wasn't at work")
        audited.append(resident_bytes(output))
    added = statistics.median(audited) - statistics.median(bare)
    yield Row(
        what,
        f"{added / MIB:+.1f} MiB, on {statistics.median(bare) / MIB:.0f} MiB",
        f"at most {LIMIT_BYTES // MIB} MiB",
        verdict(added <= LIMIT_BYTES),
        {"bare_bytes": bare, "audited_bytes": audited},
    )


if __name__ == "__main__":
    # Three runs, where they are cheap, outvote a first one that had to compile its kernels.
    main(
        __doc__,
        {
            "CUDA": lambda: added_memory("CUDA", cuda_truth("stalled-on-waits", "0.3"), 3),
            "PyTorch": lambda: added_memory("PyTorch", torch_workloads("eager"), 1),
            "OpenCL": lambda: added_memory("OpenCL", opencl_loop(1), 3),
        },
    )
