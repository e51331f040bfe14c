"""Does kernel time agree with torch.profiler's?

CUPTI serves one tool at a time, so the same seeded work runs in three processes for each, and their
medians are compared. Each workload uses one stream, so the device time of its phase is the sum of
the times of its kernels, copies and fills, which is what is taken from the profiler's trace.
"""

from collections.abc import Iterator
from statistics import median

from claims import figure, read_truth
from harness import Row, audit, main, run, torch_workloads, verdict

TOLERANCE = 0.02
PROCESSES = 3
WORKLOADS = {
    "eager": "training, small kernels",
    "large": "training, large kernels",
    "graph": "CUDA graph",
    "triton": "Triton",
}


def by_profiler() -> dict[str, float]:
    facts = read_truth(run(torch_workloads("--profile", *WORKLOADS)))["facts"]
    return {name: facts[f"{name}.device_seconds"] for name in WORKLOADS}


def by_assay() -> dict[str, float]:
    record, _ = audit(torch_workloads(*WORKLOADS), "--kernels")
    return {name: figure(record, f"phases[{name}].device_seconds") for name in WORKLOADS}


def kernel_times() -> Iterator[Row]:
    pairs = [(by_assay(), by_profiler()) for _ in range(PROCESSES)]
    for name, what in WORKLOADS.items():
        ours, theirs = ([pair[side][name] for pair in pairs] for side in (0, 1))
        if not all(ours + theirs):
            raise RuntimeError(f"{name}: Assay timed {ours} s and torch.profiler {theirs} s")
        difference = median(ours) / median(theirs) - 1
        yield Row(
            what,
            f"{median(ours) * 1e3:.3f} ms against {median(theirs) * 1e3:.3f} ms: {difference:+.2%}"
            f" (the profiler's own runs spread by {max(theirs) / min(theirs) - 1:.2%})",
            f"within {TOLERANCE:.0%}",
            verdict(abs(difference) <= TOLERANCE),
            {"assay_seconds": ours, "profiler_seconds": theirs},
        )


if __name__ == "__main__":
    main(__doc__, {"PyTorch": kernel_times})
