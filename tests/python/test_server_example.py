"""examples/server on the CPU, against Hugging Face's own generation."""

import sys

import pytest

import server

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")


def test_the_server_gives_the_tokens_of_generate(monkeypatch):
    monkeypatch.syspath_prepend(server.EXAMPLE)
    from engine import make_model

    small = ["--device", "cpu", "--layers", "2", "--heads", "2", "--stall"]
    service = server.use_server([*server.SERVER, *small])
    with torch.no_grad():  # puts the mode back afterwards
        model = make_model(2, 2, "cpu", torch.float32)
        expected = model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=200)
    assert service.tokens[0] == expected[0, 3:].tolist()
    assert service.sizes["cache_bytes"] == 2 * 2 * 2 * 4096 * 64 * 4


def test_the_two_ways_to_generate_give_one_digest(audit, package):
    program = [sys.executable, server.EXAMPLE / "generate.py", "--device=cpu", "--tokens=4"]
    stock, graph = audit(program), audit([*program, "--graph=8"])
    assert len(stock.stdout.split()) == 4
    assert stock.record["digests"] == graph.record["digests"] != []
