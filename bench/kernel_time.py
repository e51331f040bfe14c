"""Does kernel time agree with torch.profiler's?

CUPTI serves one tool at a time, so the same seeded work runs in two processes. Each workload uses
one stream, so the device time of its phase is the sum of its kernels' times.
"""

from collections.abc import Iterator

from claims import figure, read_truth
from harness import Row, audit, main, run, torch_workloads, verdict

TOLERANCE = 0.02
WORKLOADS = {
    "eager": "training, small kernels",
    "large": "training, large kernels",
    "graph": "CUDA graph",
    "triton": "Triton",
}


def kernel_times() -> Iterator[Row]:
    profiler = read_truth(run(torch_workloads("--profile", *WORKLOADS)))["facts"]
    record, _ = audit(torch_workloads(*WORKLOADS), "--kernels")
    for name, what in WORKLOADS.items():
        ours = figure(record, f"phases[{name}].device_seconds")
        theirs = profiler[f"{name}.kernel_seconds"]
        if not ours or not theirs:
            raise RuntimeError(f"{name}: Assay timed {ours} s and torch.profiler {theirs} s")
        difference = ours / theirs - 1
        yield Row(
            f"{what} ({profiler[f'{name}.kernels']} kernels)",
            f"{ours * 1e3:.3f} ms against {theirs * 1e3:.3f} ms: {difference:+.2%}",
            f"within {TOLERANCE:.0%}",
            verdict(abs(difference) <= TOLERANCE),
            {"assay_seconds": ours, "profiler_seconds": theirs},
        )


if __name__ == "__main__":
    main(__doc__, {"PyTorch": kernel_times})
