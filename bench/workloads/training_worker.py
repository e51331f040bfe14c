"""Times blocks of training steps on request.

Each line of standard input is "CONDITION STEPS", and is answered with the mean seconds of a step.
The conditions are plain, profiled, hooks-on and hooks-off.
"""

import ctypes
import gc
import os
import sys
import time

import torch

from training import Training

# After a pause or a switch of the hooks, the first steps pay for cold caches and new buffers.
SETTLING_STEPS = 2


def step_seconds(training: Training, steps: int) -> float:
    for _ in range(SETTLING_STEPS):
        training.step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        training.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def time_block(training: Training, condition: str, steps: int) -> float:
    if condition == "profiled":
        with torch.profiler.profile():
            return step_seconds(training, steps)
    if condition != "plain":
        hooks = {"hooks-on": 1, "hooks-off": 0}[condition]
        ctypes.CDLL(os.environ["ASSAY_AGENT"]).assay_agent_set_hooks(hooks)
    return step_seconds(training, steps)


def main() -> None:
    training = Training()
    step_seconds(training, 10)
    # A full collection of PyTorch's objects takes longer than a block, and would land in one arm.
    gc.freeze()
    for line in sys.stdin:
        condition, steps = line.split()
        print(time_block(training, condition, int(steps)), flush=True)


if __name__ == "__main__":
    main()
