"""What does Assay add to one launch, and how much of that is CUPTI's own?

An empty kernel is launched in a loop: bare, with a CUPTI subscriber whose callback does nothing,
and under Assay. Each round runs the three in fresh processes, in random order.
"""

import random
from collections.abc import Iterator
from dataclasses import asdict

from harness import Row, audit, built_program, main, median_interval, require, run

ROUNDS = 17


def launch_cost() -> Iterator[Row]:
    require("cuda")
    loop = built_program("cuda-launch-loop")
    subscriber = "CUDA_INJECTION64_PATH=" + built_program("cuda-empty-subscriber.so")
    arms = {
        "bare": lambda: run([loop]),
        "empty": lambda: run(["env", subscriber, loop]),
        "assay": lambda: audit([loop])[1],
    }
    rounds = [
        {name: float(arms[name]()) for name in random.sample(list(arms), len(arms))}
        for _ in range(ROUNDS)
    ]
    for what, values in {
        "a bare launch": [times["bare"] for times in rounds],
        "added by an empty CUPTI callback": [times["empty"] - times["bare"] for times in rounds],
        "added by Assay": [times["assay"] - times["bare"] for times in rounds],
    }.items():
        found = median_interval(values)
        measured = f"{found.median:.0f} ns (95%: {found.low:.0f} to {found.high:.0f})"
        yield Row(what, measured, value=asdict(found))


if __name__ == "__main__":
    main(__doc__, {"CUDA": launch_cost})
