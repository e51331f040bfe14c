"""`assay capture` on kernels of CUDA graphs. The program fails unless every node runs once."""

from pathlib import Path

import pytest

from captures import WORDS

GRAPH_KERNELS = ["mid_graph", "in_child", "after_update", "after_edit"]
LAUNCH_KERNELS = ["by_extra", "large_shared", "cooperative"]
HOPPER_KERNELS = ["clustered", "tensor_map"]
KERNELS = [*GRAPH_KERNELS, *LAUNCH_KERNELS, *HOPPER_KERNELS]


@pytest.fixture(scope="module")
def nodes(workshop):
    pattern = "|".join([*KERNELS, "beside_allocation"])
    capture = workshop.capture("graphs as-graphs launches hopper", "-k", pattern, status=None)
    print(capture)
    return capture, workshop.replay_to_answers(capture)


@pytest.mark.parametrize("name", KERNELS)
def test_a_node_replays_to_the_known_result(nodes, name):
    capture, replay = nodes
    if name in HOPPER_KERNELS and capture.status == 0 and name not in capture.stdout:
        pytest.skip("needs a Hopper card")
    assert capture.entry("captured", name)["in_graph"]
    launch = replay.entry("launches", name)
    assert (launch["outcome"], launch["changed_bytes"]) == ("reproduced", 4 * WORDS)
    assert launch["baseline"]["exact"]


def test_the_program_goes_on_unharmed(nodes, assay):
    capture, _ = nodes
    assert capture.status == 0, str(capture)
    names = [*GRAPH_KERNELS, "beside_allocation", *LAUNCH_KERNELS]
    assert capture.stdout.splitlines()[: len(names)] == [f"right {name}" for name in names]
    assay("verify", capture.path)


def test_a_graph_that_allocates_is_named_with_a_way_round(nodes):
    refusal = nodes[0].entry("refused", "beside_allocation")
    assert "allocate or free" in refusal["reason"]
    assert refusal["remedy"]


def test_several_nodes_of_several_launches_are_saved(workshop):
    options = ["-k", "count_run|add_indices", "--skip", 1, "--count", 7, "--reachable"]
    capture = workshop.capture("graphs", *options)
    counts = [launch["changed_bytes"] for launch in capture.entries("captured", "count_run")]
    assert counts == [1] * 7, str(capture)
    assert len(capture.entries("captured", "add_indices")) == 6, str(capture)


def test_a_stored_capture_replays(workshop, is_hopper):
    """It is in the first released format, and every later version must replay it."""
    if not is_hopper:
        pytest.skip("needs a Hopper card")
    stored = Path(__file__).parents[1] / "fixtures" / "graph-capture-h100"
    replay = workshop.assay("replay", stored, "--no-timing")
    assert replay.entry("launches", "add_indices")["outcome"] == "reproduced"
