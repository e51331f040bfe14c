"""Where loaded tensors go: a framework's own arrays, on the host or a device."""

import contextlib
import importlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpu_assay._checkpoint import Kind
from gpu_assay._driver import hip_is_loaded
from gpu_assay._library import BadInputError, UnavailableError

# PyTorch and NumPy agree on these names. NumPy learns those of narrow floats from ml_dtypes.
_DTYPE_NAMES = {
    "BOOL": "bool",
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"C{bits}": f"complex{bits}" for bits in (64, 128)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F4": "float4_e2m1fn_x2",
}


class Request(NamedTuple):
    """A range of a tensor's bytes, and the array that it becomes."""

    offset_bytes: int
    size_bytes: int
    dtype: Any
    shape: Sequence[int]


def _import(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnavailableError(f"{module} can't be imported: {error}", "install it") from error


class Destination(ABC):
    """`device` is where the library copies to. Unless `is_final`, `finish` moves it from there."""

    device = "host"
    is_final = True

    def __init__(self, framework: str) -> None:
        self._framework = framework
        self._requests: dict[Kind, Request] = {}

    def request(self, name: str, kind: Kind) -> Request:
        """For the whole of a tensor."""
        if kind not in self._requests:
            self._requests[kind] = self._make_request(name, kind)
        return self._requests[kind]

    def _make_request(self, name: str, kind: Kind) -> Request:
        code, shape, size_bytes = kind
        dtype = self._dtype(_DTYPE_NAMES[code]) if code in _DTYPE_NAMES else None
        if dtype is None:
            raise BadInputError(
                f"{name!r} is {code}, which this {self._framework} has no dtype for",
                "NumPy gets BF16 and FP8 by `import ml_dtypes`; F4 needs PyTorch 2.8 or later",
            )
        if code == "F4":
            if not shape or shape[-1] % 2:
                raise BadInputError(
                    f"{name!r} is F4 of shape {list(shape)}, and PyTorch holds F4 in pairs along "
                    "the last dimension"
                )
            shape = (*shape[:-1], shape[-1] // 2)
        return Request(0, size_bytes, dtype, shape)

    def stream(self) -> int:
        """The stream that new arrays belong to. Work queued there may still use their memory."""
        return 0

    def finish(self, array: Any) -> Any:
        return array

    def explain(self, error: Exception, needed_bytes: int) -> None:
        """Adds what it can to the error of a failed load, whose arrays have been dropped."""
        return

    @abstractmethod
    def allocate(self, dtype: Any, shape: Sequence[int]) -> Any: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        """`array[index]`, contiguous and in memory of its own."""

    @abstractmethod
    def _dtype(self, name: str) -> Any: ...


class NumpyDestination(Destination):
    def __init__(self, device: object) -> None:
        super().__init__("NumPy")
        if device is not None and str(device) != "cpu":
            raise BadInputError(f"NumPy has no arrays on device {device!r}", 'use framework="pt"')
        self._numpy = _import("numpy")

    def allocate(self, dtype: Any, shape: Sequence[int]) -> Any:
        return self._numpy.empty(shape, dtype)

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        return self._numpy.array(array[index], order="C")

    def _dtype(self, name: str) -> Any:
        with contextlib.suppress(TypeError):
            return self._numpy.dtype(name)


class TorchDestination(Destination):
    def __init__(self, device: object) -> None:
        super().__init__("PyTorch")
        self._torch = _import("torch")
        self._wanted = self._parse(device)
        self._filled = self._torch.device("cpu")
        # ROCm's PyTorch calls its devices "cuda" too. A runtime that the library wouldn't find
        # loaded must not be joined by a second, so then the tensors go by way of the host.
        is_hip = bool(self._torch.version.hip)
        if self._wanted.type == "cuda" and (not is_hip or hip_is_loaded()):
            self._filled = self._wanted
            self.device = f"{'hip' if is_hip else 'cuda'}:{self._wanted.index}"
        self.is_final = self._filled.type == self._wanted.type
        self._empty = self._torch.empty

    def _parse(self, device: object) -> Any:
        torch = self._torch
        # For safetensors, "cuda" is the first device and not the current one.
        spelled = "cpu" if device is None else "cuda:0" if device == "cuda" else device
        try:
            parsed = torch.device(spelled)
        except RuntimeError as error:
            raise BadInputError(f"device {device!r} is invalid: {error}") from None
        if parsed.type != "cuda":
            try:
                torch.empty(0, device=parsed)
            except (RuntimeError, AssertionError, ImportError):
                raise BadInputError(
                    f"this PyTorch has no tensors on device {device!r}",
                    'use "cpu", or "cuda:N" for NVIDIA and AMD GPUs alike',
                ) from None
            return parsed
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if (parsed.index or 0) >= count:
            raise UnavailableError(f"there is no device {parsed}: PyTorch sees {count} GPUs")
        index = torch.cuda.current_device() if parsed.index is None else parsed.index
        return torch.device("cuda", index)

    def stream(self) -> int:
        if self.device == "host":
            return 0
        with self._torch.cuda.device(self._filled):
            if self._torch.cuda.is_current_stream_capturing():
                raise BadInputError("a load can't be captured in a CUDA graph", "load before it")
            return int(self._torch.cuda.current_stream().cuda_stream)

    def finish(self, array: Any) -> Any:
        return array if self.is_final else array.to(self._wanted)

    def explain(self, error: Exception, needed_bytes: int) -> None:
        cuda = self._torch.cuda
        if self.device == "host" or not isinstance(error, cuda.OutOfMemoryError):
            return
        # PyTorch emptied its cache before it gave up, so what is there now was this load's.
        cuda.empty_cache()
        free_bytes, total_bytes = cuda.mem_get_info(self._filled)
        error.args = (
            f"CUDA out of memory: the load needs {needed_bytes >> 20} MiB on {self.device}, where "
            f"{free_bytes >> 20} of {total_bytes >> 20} MiB are free. Free some, or take a few "
            f"tensors at a time with gpu_assay.iter_tensors. PyTorch said: {error}",
        )

    def allocate(self, dtype: Any, shape: Sequence[int]) -> Any:
        return self._empty(size=shape, dtype=dtype, device=self._filled)

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        # PyTorch can't index or copy every dtype, and only the bits matter.
        plain = getattr(self._torch, f"int{8 * array.element_size()}", array.dtype)
        chosen = array.view(plain)[index].clone(memory_format=self._torch.contiguous_format)
        return chosen.view(array.dtype)

    def _dtype(self, name: str) -> Any:
        return getattr(self._torch, name, None)


def destination_for(framework: str, device: object) -> Destination:
    if framework in ("pt", "torch", "pytorch"):
        return TorchDestination(device)
    if framework in ("np", "numpy"):
        return NumpyDestination(device)
    raise BadInputError(f"framework {framework!r} is not supported", 'use "pt" or "np"')
