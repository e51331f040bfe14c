"""A Llama with seeded random weights and a static KV cache. On a GPU, decoding is a CUDA graph."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedModel, StaticCache

HEAD_WIDTH = 64
CONTEXT_TOKENS = 4096


def make_model(layers: int, heads: int, device: str, dtype: torch.dtype) -> PreTrainedModel:
    """It has no token that ends a text, so it always gives as many as are asked for."""
    config = LlamaConfig(
        vocab_size=2048 * heads,
        hidden_size=heads * HEAD_WIDTH,
        intermediate_size=4 * heads * HEAD_WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        max_position_embeddings=CONTEXT_TOKENS,
        eos_token_id=None,
    )
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


class Engine:
    """Answers one prompt at a time, greedily. Each step attends over the whole of the cache."""

    def __init__(self, model: PreTrainedModel, context_tokens: int = CONTEXT_TOKENS) -> None:
        config, device = model.config, model.device
        torch.set_grad_enabled(False)
        torch.backends.cuda.enable_cudnn_sdp(False)  # its results vary from run to run
        self.model = model
        with device:
            self.slots = torch.arange(context_tokens)
            self.text = torch.zeros(context_tokens, dtype=torch.long)
            self.latest = torch.zeros(1, dtype=torch.long)  # the position of the latest token
        heads = config.num_attention_heads
        self.cache = StaticCache(config=config, max_cache_len=context_tokens)
        self.cache.early_initialization(1, heads, HEAD_WIDTH, model.dtype, device)
        self.step = self._record_graph() if device.type == "cuda" else self._decode

    def _extend(self, positions: torch.Tensor) -> None:
        """Feeds the tokens at these positions, and appends the next. The host never waits."""
        visible = self.slots <= positions[:, None]
        tokens, mask = self.text[positions][None], visible[None, None]
        # By position, because the cache's keyword differs between releases of transformers.
        logits = self.model(tokens, mask, positions[None], self.cache, logits_to_keep=1).logits
        self.latest.copy_(positions[-1:] + 1)
        self.text.index_copy_(0, self.latest, logits[0].argmax(-1))

    def _decode(self) -> None:
        self._extend(self.latest)

    def _record_graph(self) -> Callable[[], None]:
        # Libraries set up their workspaces in the first steps, which a graph can't hold.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._decode()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._decode()
        replay: Callable[[], None] = graph.replay
        return replay

    def generate(self, prompt: Sequence[int], count: int, *, stall: bool) -> list[int]:
        start, most = len(prompt), len(self.slots)
        if not (prompt and count > 0 and start + count <= most):
            raise ValueError(f"a prompt and its answer need 1 to {most} tokens in all")
        if not all(0 <= token < self.model.config.vocab_size for token in prompt):
            raise ValueError(f"a token is a number under {self.model.config.vocab_size}")
        self.cache.reset()
        self.text[:start] = torch.tensor(prompt)
        self._extend(self.slots[:start])
        with torch.cuda.nvtx.range("decode") if self.text.is_cuda else nullcontext():
            for _ in range(count - 1):
                self.step()
                if stall:
                    self.latest.item()
        tokens: list[int] = self.text[start : start + count].tolist()
        return tokens

    def sizes(self) -> dict[str, int]:
        """Bytes by the tensors' shapes, and for graph pools by PyTorch's own list of segments."""
        segments = torch.cuda.memory_snapshot() if self.text.is_cuda else []
        return {
            "weights_bytes": sum(weight.nbytes for weight in self.model.parameters()),
            "cache_bytes": sum(each.keys.nbytes + each.values.nbytes for each in self.cache.layers),
            "graph_pool_bytes": sum(
                segment["total_size"] for segment in segments if any(segment["segment_pool_id"])
            ),
        }
