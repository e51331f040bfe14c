"""Generates text once, with transformers' own loop or with the server's engine.

The weights are float32, so that the two ways round alike and choose the same tokens.
"""

import argparse

import torch
from transformers import PreTrainedModel

import gpu_assay
from engine import Engine, make_model

PROMPT = [5, 6, 7]


def stock_loop(model: PreTrainedModel, count: int) -> list[int]:
    prompt = torch.tensor([PROMPT], device=model.device)
    text = model.generate(prompt, max_new_tokens=count, do_sample=False, pad_token_id=0)
    tokens: list[int] = text[0, len(PROMPT) :].tolist()
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", type=int, metavar="TOKENS", help="over a static cache this long")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()

    model = make_model(8, 16, options.device, torch.float32)
    engine = Engine(model, options.graph) if options.graph else None

    def generate(count: int) -> list[int]:
        return engine.generate(PROMPT, count, stall=False) if engine else stock_loop(model, count)

    generate(4)  # the first steps load kernels and make workspaces
    with gpu_assay.phase("generate"):
        tokens = generate(options.tokens)
    gpu_assay.digest("tokens", torch.tensor(tokens))
    print(*tokens)


if __name__ == "__main__":
    main()
