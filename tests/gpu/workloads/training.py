"""One eager PyTorch training step, marked with NVTX ranges as its author might have marked it."""

import torch
from torch.cuda import nvtx


class Training:
    """A stack of linear layers. At the default size every kernel is shorter than its launch."""

    def __init__(self, layers: int = 16, width: int = 64, batch: int = 32) -> None:
        torch.manual_seed(0)
        stack = []
        for _ in range(layers):
            stack += [torch.nn.Linear(width, width), torch.nn.LayerNorm(width), torch.nn.GELU()]
        self.model = torch.nn.Sequential(*stack).cuda()
        self.inputs = torch.randn(batch, width).cuda()
        self.targets = torch.randn(batch, width).cuda()

    def step(self) -> None:
        with nvtx.range("forward"):
            loss = torch.nn.functional.mse_loss(self.model(self.inputs), self.targets)
        with nvtx.range("backward"):
            loss.backward()
        # Gradient descent is written out because torch.optim takes seconds to import its compiler.
        with nvtx.range("update"), torch.no_grad():
            for parameter in self.model.parameters():
                parameter.add_(parameter.grad, alpha=-0.01)
                parameter.grad = None
