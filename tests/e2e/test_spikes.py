"""The spikes example, against the model's closed form and a NumPy simulation of it."""

import csv
import gzip
import json
import math
import os
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from support import by_name

REPOSITORY = Path(__file__).resolve().parents[2]
DATA = REPOSITORY.parent / "shared" / "data"

Edge = tuple[str, str, int]
Spike = tuple[int, int]  # step, neuron


@pytest.fixture(scope="module")
def program(build: Path) -> Path:
    return build / "bin" / "assay-example-spikes"


def run(program: Path, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(part) for part in (program, *arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def simulate(program: Path, *arguments: object, device: str = "cpu") -> dict[str, Any]:
    """Returns the figures that must not depend on the device or the run."""
    result = run(program, "--device", device, *arguments)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("\n") == 1
    figures: dict[str, Any] = json.loads(result.stdout)
    assert figures.pop("device") == device
    assert figures.pop("loop_seconds") > 0
    return figures


def table(edges: Iterable[Edge], row: str = "{},{},{}\n", head: str = "pre,post,synapses\n") -> str:
    return head + "".join(row.format(*edge) for edge in edges)


def save(folder: Path, content: str | bytes) -> Path:
    path = folder / "edges.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def random_edges(neurons: int, count: int) -> list[Edge]:
    """Mixed signs, with loops and repeats, and strong enough that every edge matters."""
    rows = np.random.default_rng(5).integers([0, 0, -150], [neurons, neurons, 250], (count, 3))
    return [(str(pre), str(post), int(synapses)) for pre, post, synapses in rows]


# The oracle


def splitmix(seed: int, index: int) -> int:
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def forced_at(step: int, population: int, seed: int) -> list[int]:
    key = splitmix(seed, 1)
    return [n for n in range(population) if splitmix(key, step << 32 | n) % 100 == 0]


def digest(spikes: Iterable[Spike]) -> str:
    value = 0xCBF29CE484222325
    for byte in b"".join(struct.pack("=II", *spike) for spike in spikes):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


def oracle(edges: list[Edge], steps: int = 1000, seed: int = 1) -> dict[str, Any]:
    """The model with dense matrices and spike times, where the C has queues and countdowns."""
    numbers: dict[str, int] = {}
    ends = np.array([[numbers.setdefault(name, len(numbers)) for name in e[:2]] for e in edges])
    count, population = len(numbers), math.ceil(len(numbers) / 20)
    synapses = np.zeros((count, count), np.int32)
    np.add.at(synapses, (ends[:, 0], ends[:, 1]), [edge[2] for edge in edges])
    degrees = np.bincount(ends[:, 0], minlength=count)

    # Python's floats take the arrays' 32 bits when they meet them.
    v_decay, g_decay = math.exp(-0.1 / 20), math.exp(-0.1 / 5)
    g_into_v = (v_decay - g_decay) * 5 / (20 - 5)
    v, g = np.full(count, -52, np.float32), np.zeros(count, np.float32)
    last_spike = np.full(count, -1000)
    raster = np.zeros((steps, count), bool)
    contributions = 0
    for step, fired in enumerate(raster):
        # Rest is a fixed point, so a neuron that takes no input stays reset.
        v = -52 + ((v + 52) * v_decay + g * g_into_v)
        g = g * g_decay
        fired[v > -45] = True
        fired[forced_at(step, population, seed)] = True
        v[fired], g[fired], last_spike[fired] = -52, 0, step
        if step >= 18:
            arriving = raster[step - 18]
            received = synapses[arriving].sum(axis=0).astype(np.float32) * 0.275
            g = np.where(step - last_spike >= 22, g + received, g)
            contributions += degrees[arriving].sum()

    return {
        "seed": seed,
        "neurons": count,
        "forced_neurons": population,
        "edges": len(edges),
        "steps": steps,
        "simulated_seconds": steps / 10_000,
        "spikes": raster.sum(),
        "unforced_spikes": raster[:, population:].sum(),
        "contributions": contributions,
        "digest": digest(np.argwhere(raster).tolist()),
    }


# The model


@pytest.mark.parametrize(
    ("neurons", "count", "seed"), [(20, 100, 1), (301, 3000, 0), (1000, 4000, 2**32 - 1)]
)
def test_the_reference_matches_numpy(
    program: Path, tmp_path: Path, neurons: int, count: int, seed: int
) -> None:
    edges = random_edges(neurons, count)
    result = simulate(program, "--edges", save(tmp_path, table(edges)), "--seed", seed)
    assert result == oracle(edges, seed=seed)
    assert result["unforced_spikes"] > 0


@pytest.mark.parametrize(("synapses", "fires"), [(161, False), (162, True), (400, True)])
def test_one_spike_acts_as_the_closed_form_says(
    program: Path, tmp_path: Path, synapses: int, fires: bool
) -> None:
    # A lone input g raises v by g (exp(-t / 20) - exp(-t / 5)) / 3, and 7 mV is the threshold.
    time_ms = np.arange(120) / 10
    rise_mv = synapses * 0.275 * (np.exp(-time_ms / 20) - np.exp(-time_ms / 5)) / 3
    assert (rise_mv.max() > 7) == fires

    # Find a seed that forces one spike in 20 ms, early enough for its effect to play out.
    for seed in range(1000):
        train = [step for step in range(200) if forced_at(step, 1, seed)]
        if len(train) == 1 and train[0] < 60:
            break
    expected = [(train[0], 0)]
    if fires:
        expected.append((train[0] + 18 + int(np.argmax(rise_mv > 7)), 1))

    path = save(tmp_path, table([("a", "b", synapses)]))
    assert simulate(program, "--edges", path, "--seed", seed, "--ms", 20)["digest"] == digest(
        expected
    )


def test_forced_neurons_fire_at_100_hz(program: Path) -> None:
    result = simulate(program, "--neurons", 20_000, "--edge-count", 1)
    assert result["spikes"] / result["forced_neurons"] / 0.1 == pytest.approx(100, rel=0.04)


def test_the_default_network_is_neither_silent_nor_saturated(program: Path) -> None:
    result = simulate(program)
    assert (result["neurons"], result["edges"], result["steps"]) == (165_000, 25_000_000, 1000)
    rate_hz = result["unforced_spikes"] / (result["neurons"] - result["forced_neurons"]) / 0.1
    assert 2 < rate_hz < 30


def test_the_seed_decides_everything(program: Path) -> None:
    small = ("--neurons", 2000, "--edge-count", 300_000, "--seed")
    assert simulate(program, *small, 3) == simulate(program, *small, 3)
    assert simulate(program, *small, 3)["digest"] != simulate(program, *small, 4)["digest"]


@pytest.mark.parametrize(("name", "neurons"), [("worm", 448), ("larval-fly", 2952)])
def test_real_wiring_matches_numpy(program: Path, name: str, neurons: int) -> None:
    path = DATA / f"{name}-edges.csv"
    if not path.exists():
        pytest.skip(f"{path} is absent; the real edge lists are not part of the repository")
    rows = list(csv.reader(path.read_text().splitlines()))[1:]
    result = simulate(program, "--edges", path)
    assert result == oracle([(row[0].strip(), row[1].strip(), int(row[2])) for row in rows])
    assert result["neurons"] == neurons


def test_its_audit_shows_where_the_time_goes(program: Path, audit: Any) -> None:
    network = ("--neurons", 2000, "--edge-count", 300_000)
    result = audit([program, "--device", "cpu", *network], "--range", "simulate")
    record, figures = result.record, json.loads(result.stdout)
    parts = dict.fromkeys(["update", "force", "list", "deliver"], 1000)
    assert by_name(record["phases"], "count") == {"simulate": 1, **parts}
    seconds = by_name(record["phases"], "host_seconds")
    assert sum(seconds[part] for part in parts) <= seconds["simulate"] <= record["wall_seconds"]
    totals = {"steps": 1000, "contributions": figures["contributions"]}
    assert by_name(record["counters"], "total") == totals
    assert record["real_time_factor"] == pytest.approx(record["wall_seconds"] / 0.1)
    assert by_name(record["digests"], "bytes") == {"spikes": 8 * figures["spikes"]}


# Devices


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--neurons 1 --edge-count 1",
        "--neurons 257 --edge-count 100",
        "--neurons 4096 --edge-count 600000 --ms 500 --seed 9",
    ],
)
def test_cuda_matches_the_reference(program: Path, arguments: str) -> None:
    probe = run(program, "--device", "cuda", "--neurons", 1, "--edge-count", 1, "--ms", 0.1)
    if "CUDA is unavailable" in probe.stderr:
        pytest.skip(probe.stderr.strip())
    assert simulate(program, *arguments.split(), device="cuda") == simulate(
        program, *arguments.split()
    )


def test_the_cpu_stands_in_only_when_no_device_was_asked_for(program: Path) -> None:
    no_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    tiny = ("--neurons", 10, "--edge-count", 10)
    fallen_back = run(program, *tiny, env=no_gpu)
    assert json.loads(fallen_back.stdout)["device"] == "cpu"
    assert "running on the CPU" in fallen_back.stderr

    refused = run(program, *tiny, "--device", "cuda", env=no_gpu)
    assert (refused.returncode, refused.stdout) == (3, "")
    assert "--device cpu" in refused.stderr


# Edge lists

EDGES = random_edges(40, 300)
PLAIN = table(EDGES)
FORMS: dict[str, str | bytes] = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final line end": PLAIN.rstrip(),
    "utf-8 with a mark": table(EDGES, head="").encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "utf-16 without a mark": PLAIN.encode("utf-16-le"),
    "utf-32": PLAIN.encode("utf-32"),
    "latin-1": table(EDGES, "é{},é{},{}\n").encode("latin-1"),
    "semicolons and decimal commas": table(EDGES, "{};{};{},0\n", "pre;post;synapses\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", "   "),
    "padding": PLAIN.replace(",", " \u00a0,\t "),
    "quotes": table(EDGES, '"cell, ""{}""", "cell, ""{}""" ,"{}"\n', '"pre","post","synapses"\n'),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "comments": "# left side\n" + PLAIN + "# the end\n",
    "names like comments": table(EDGES, "#{},#{},{}\n"),
    "title rows": "Wiring, left side\nExported,2024,5\n\n" + PLAIN,
    "no header": table(EDGES, head=""),
    "no header, and a label": table(EDGES, "{},{},{},chemical\n", ""),
    "other headings": table(EDGES, head="Source,Target,Syn_Count\n"),
    "other columns": table(EDGES, '7,{2},"two\nlines",{1},{0}\n', ",weight,note,post,pre\n"),
    "ids as floats in one column": table(EDGES, "{}.0,{},{}.00\n"),
    "long ids": table(EDGES, "7205759406{:0>8}.0,7205759406{:0>8},{}\n"),
    "numpy.savetxt": "".join(" ".join(f"{int(c):.18e}" for c in edge) + "\n" for edge in EDGES),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_network(program: Path, tmp_path: Path, form: str) -> None:
    assert simulate(program, "--edges", save(tmp_path, FORMS[form])) == oracle(EDGES)


def test_two_columns_give_one_synapse_an_edge(program: Path, tmp_path: Path) -> None:
    edges = [("a", "b", 1)] * 200
    path = save(tmp_path, table(edges, "{},{}\n", "from,to\n"))
    assert simulate(program, "--edges", path) == oracle(edges)


def test_an_edge_list_can_be_piped(program: Path) -> None:
    result = run(program, "--device", "cpu", "--edges", "/dev/stdin", input=PLAIN)
    assert json.loads(result.stdout)["digest"] == oracle(EDGES)["digest"]


START = "pre,post,synapses\r\n\r\na,b,1\r\n"
MISTAKES: list[tuple[str | bytes, str, str]] = [
    (START + "a,b,1.5", "line 4: '1.5' is not a count", "write a whole number"),
    (START + "a,b,2.000", "line 4: '2.000' could mean 2 or 2000", "digits only"),
    (START + "a,b,1,200", "line 4: this row has 4 cells", "quote"),
    (START + "a,b,9999999999", "line 4: 9999999999 synapses", "order of the columns"),
    (START + "a,b", "line 4: there is no 'synapses'", "fill it in"),
    (START + "Total,,1", "line 4: there is no 'post'", "remove the row"),
    (START + "#N/A,b,1", "line 4: there is no 'pre'", "fill it in"),
    (START + "7.2E+17,b,1", "line 4: the name '7.2E+17' looks like a rounded", "as text"),
    (START + "8.42E+06,b,1", "line 4: the name '8.42E+06' looks like a rounded", "as text"),
    (START + '"a,b,1\nc,d,2', "line 4: a quote is not closed", "close it"),
    (START + '"a,b,1\nc",d,2', "line 4: a name runs over several lines", "close its quote"),
    (START + "a,b,2147483647", "2147483648 synapses", "lighter edges"),
    ("pre,post,strength\na,b,1", "line 1: no column is known", "name one 'synapses'"),
    ("pre,post,count,weight\na,b,1,2", "line 1: both 'count' and 'weight'", "rename one"),
    ("0,10,11,5", "line 1: more than one column", "add a header"),
    ("a,b,many\nb,c,2", "line 1: this is neither", "pre,post,synapses"),
    ("pre,post,synapses\n", "line 1: no edges", "add a row"),
    ("", "the file is empty", "give it rows"),
    (gzip.compress(PLAIN.encode(), mtime=0), "not text", "unpack it"),
    (PLAIN.encode("utf-16")[:-1], "cut short", "save it again"),
]


@pytest.mark.parametrize(("content", "cause", "remedy"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_bad_file_gets_its_cause_and_remedy(
    program: Path, tmp_path: Path, content: str | bytes, cause: str, remedy: str
) -> None:
    result = run(program, "--device", "cpu", "--edges", save(tmp_path, content))
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert remedy in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ms 0", "--ms needs"),
        ("--ms 0.15", "multiple of 0.1"),
        ("--ms nan", "--ms needs"),
        ("--seed -1", "--seed needs"),
        ("--neurons 0", "--neurons needs"),
        ("--device hip", "cuda or cpu"),
        ("--edges a.csv --neurons 5", "drop --neurons"),
        ("--edges absent.csv", "cannot open absent.csv"),
        ("--edges .", "Is a directory"),
        ("a.csv", "after --edges"),
    ],
)
def test_bad_usage_is_named(program: Path, arguments: str, message: str) -> None:
    result = run(program, "--device", "cpu", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
