"""PyTorch workloads: torch_workloads.py [--profile] NAME...

Each runs in an NVTX range of its name, after a warm-up outside it. They share one process because
importing PyTorch takes longer than all of them. With --profile each also runs under torch.profiler,
whose kernel count and device time are printed as the facts NAME.kernels and NAME.device_seconds.
"""

import argparse
import contextlib
import json
import tempfile
import time
from pathlib import Path

import torch
from torch.cuda import nvtx

from training import Training
from truth import Truth

STEPS = 20
WARM_UP_STEPS = 2
GRAPH_NODES = 10
ELEMENTS = 1 << 24


def warmed_up(step):
    for _ in range(WARM_UP_STEPS):
        step()
    return step


def prepare_training(truth, **size):
    for phase in ("forward", "backward", "update"):
        path = f"phases[{phase}].count"
        truth.exact[path] = truth.exact.get(path, 0) + WARM_UP_STEPS + STEPS
        # Autograd launches from its own thread, which opens no range.
        truth.at_least[f"phases[{phase}].launches"] = STEPS
    return warmed_up(Training(**size).step)


def prepare_large(truth):
    return prepare_training(truth, layers=4, width=1024, batch=4096)


def prepare_graph(truth):
    values = torch.zeros(ELEMENTS, device="cuda")
    values.add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPH_NODES):
            values.add_(1)
    truth.exact["captured_launches"] = GRAPH_NODES
    truth.exact["phases[graph].graph_launches"] = STEPS
    truth.exact["graph_kernel_launches"] = STEPS * GRAPH_NODES
    # The default argument keeps alive the memory that the graph writes.
    return lambda _values=values: graph.replay()


def prepare_triton(truth):
    from triton_kernel import halve_and_add_one

    values = torch.zeros(ELEMENTS, device="cuda")
    block = 1024
    truth.exact["phases[triton].launches"] = STEPS
    truth.exact["kernels[halve_and_add_one].count"] = WARM_UP_STEPS + STEPS
    return warmed_up(lambda: halve_and_add_one[(ELEMENTS // block,)](values, block=block))


WORKLOADS = {
    "eager": prepare_training,
    "large": prepare_large,
    "graph": prepare_graph,
    "triton": prepare_triton,
}


@contextlib.contextmanager
def profiled(name, truth):
    # The profiler drops kernels that its own clock puts outside the session, so leave margins.
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        time.sleep(0.05)
        yield
        time.sleep(0.05)
    with tempfile.TemporaryDirectory() as directory:
        trace = Path(directory, "trace.json")
        profiler.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text())["traceEvents"]
    work = [event for event in events if event.get("cat") in ("kernel", "gpu_memset", "gpu_memcpy")]
    truth.facts[f"{name}.kernels"] = sum(event["cat"] == "kernel" for event in work)
    truth.facts[f"{name}.device_seconds"] = sum(event["dur"] for event in work) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("names", nargs="+", choices=WORKLOADS)
    arguments = parser.parse_args()

    truth = Truth()
    for name in arguments.names:
        step = WORKLOADS[name](truth)
        torch.cuda.synchronize()
        observer = profiled(name, truth) if arguments.profile else contextlib.nullcontext()
        with observer, nvtx.range(name):
            for _ in range(STEPS):
                step()
            torch.cuda.synchronize()
        truth.exact[f"phases[{name}].count"] = 1
        truth.at_least[f"phases[{name}].waits"] = 1
    truth.print()


if __name__ == "__main__":
    main()
