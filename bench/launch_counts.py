"""Are launch counts exact?

The program launches in every way that CUDA offers, and a counter on the device confirms its totals.
"""

from collections.abc import Iterator
from functools import partial

from claims import figure, read_truth
from harness import Row, audit, cuda_truth, main, verdict


def counts(mode: str, *paths: str) -> Iterator[Row]:
    record, output = audit(cuda_truth(mode))
    known = read_truth(output)["exact"]
    for path in paths:
        counted = figure(record, path)
        exact = verdict(counted == known[path])
        yield Row(f"{mode}: {path}", str(counted), str(known[path]), exact, counted)


if __name__ == "__main__":
    ways = ("chevrons", "driver", "cooperative", "attributes", "thread-stream", "threads")
    direct = ("launches", *(f"phases[{way}].launches" for way in ways))
    graph = ("launches", "captured_launches", "graph_launches", "graph_kernel_launches")
    main(
        __doc__,
        {"direct": partial(counts, "launches", *direct), "graph": partial(counts, "graph", *graph)},
    )
