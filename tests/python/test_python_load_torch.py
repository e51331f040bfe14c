"""Loading into PyTorch's tensors, against safetensors. The GPU suite runs these on a GPU."""

import io
import os

import pytest

import gpu_assay

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors")
oracle = pytest.importorskip("safetensors.torch")

DEVICE = os.environ.get("ASSAY_TEST_DEVICE", "cpu")
MIB = 1 << 20
DTYPES = (
    "uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 "
    "float8_e4m3fn float8_e5m2 float8_e8m0fnu float8_e4m3fnuz float8_e5m2fnuz float4_e2m1fn_x2"
)

on_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="is for a CUDA device")


def noise(dtype, *shape):
    *outer, last = shape
    return torch.randint(256, (*outer, last * dtype.itemsize), dtype=torch.uint8).view(dtype)


def bits(tensor):
    return tensor.reshape(-1).view(torch.uint8) if tensor.numel() else torch.empty(0)


def same(one, other):
    kinds = [(t.dtype, t.shape, t.device, t.requires_grad) for t in (one, other)]
    return kinds[0] == kinds[1] and torch.equal(bits(one), bits(other))


def assert_same(found, expected):
    assert list(found) == list(expected)
    assert [name for name in found if not same(found[name], expected[name])] == []


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def write(tensors):
        path = tmp_path_factory.mktemp("load") / "model.safetensors"
        oracle.save_file(tensors, path)
        return path

    return write


@pytest.fixture(scope="module")
def mixed(save):
    dtypes = [name for name in DTYPES.split() if hasattr(torch, name)]
    tensors = {name: noise(getattr(torch, name), 5, 3, 7) for name in dtypes}
    tensors |= {"mask": torch.rand(9) > 0.5, "scalar": torch.tensor(2.5), "empty": torch.ones(0, 4)}
    return save(tensors)


@pytest.fixture(scope="module")
def large(save):
    """96 MiB and a little, in tensors of 12 MiB that start at odd places."""
    return save({f"t{n}": noise(torch.uint8, 12 * MIB + 2 * n + 1) for n in range(8)})


def test_every_dtype_loads_as_with_safetensors(mixed):
    found = gpu_assay.load_file(mixed, device=DEVICE)
    assert_same(found, oracle.load_file(mixed, device=DEVICE))
    for name, tensor in found.items():
        assert tensor.data_ptr() % (64 if DEVICE == "cpu" else 256) == 0, name
        assert tensor.untyped_storage().nbytes() == tensor.nbytes, name
    saved = io.BytesIO()
    torch.save(found["float32"], saved)
    assert same(torch.load(io.BytesIO(saved.getvalue())), found["float32"])


@pytest.mark.filterwarnings("ignore:.*O_DIRECT")
@pytest.mark.parametrize("method", ["auto", "stream", "direct"])
def test_large_tensors(large, method):
    expected = oracle.load_file(large, DEVICE)
    found = gpu_assay.load_file(large, DEVICE, method=method)
    assert_same(found, expected)
    for tensor in [*found.values(), *expected.values()]:
        tensor.zero_()  # the next load may get this memory


def test_thousands_of_small_tensors(save):
    path = save({f"t{n}": noise(torch.bfloat16, 1 + n * 37 % 3000) for n in range(2500)})
    assert_same(gpu_assay.load_file(path, DEVICE), oracle.load_file(path, DEVICE))


def test_slices_are_those_of_safetensors(mixed):
    every = slice(None)
    indexes = [2, -1, slice(1, 4), slice(0, 5, 2), slice(3, 1), (every, 1), (..., slice(2, 5))]
    indexes += [(1, 2, 3), [3, 0], None, ...]
    with (
        gpu_assay.safe_open(mixed, framework="pt", device=DEVICE) as ours,
        safetensors.safe_open(mixed, framework="pt") as theirs,
    ):
        for name in "bfloat16", "float8_e4m3fn", "complex64":
            for index in indexes:
                found = ours.get_slice(name)[index]
                assert same(found, theirs.get_slice(name)[index].contiguous().to(DEVICE)), index
                assert found.untyped_storage().nbytes() == found.nbytes
        assert ours.get_slice("scalar")[...].item() == 2.5
        assert ours.get_slice("empty")[:, 1:].shape == (0, 3)


@pytest.mark.skipif(not hasattr(torch, "float4_e2m1fn_x2"), reason="needs PyTorch's FP4")
def test_fp4_is_sliced_except_along_its_pairs(mixed):
    whole = oracle.load_file(mixed, DEVICE)["float4_e2m1fn_x2"].view(torch.uint8)
    lazy = gpu_assay.safe_open(mixed, "pt", DEVICE).get_slice("float4_e2m1fn_x2")
    assert (lazy.get_dtype(), lazy.get_shape()) == ("F4", [5, 3, 14])
    assert torch.equal(lazy[1:3, 2].view(torch.uint8), whole[1:3, 2])
    with pytest.raises(gpu_assay.BadInputError, match="pairs"):
        lazy[..., 2:4]


def test_the_forms_of_a_device(save):
    path = save({"w": torch.ones(3)})
    forms = {"cpu": [None, "cpu", torch.device("cpu")], "meta": ["meta"]}
    if DEVICE != "cpu":
        forms["cuda:0"] = [0, "cuda", "cuda:0", torch.device("cuda"), torch.device("cuda", 0)]
    for expected, devices in forms.items():
        for device in devices:
            with torch.device("meta"):  # as while a model is being built
                assert str(gpu_assay.load_file(path, device)["w"].device) == expected
    for device in "gpu", "hip:0", "opencl:0":
        with pytest.raises(gpu_assay.BadInputError, match=device):
            gpu_assay.load_file(path, device)
    with pytest.raises(gpu_assay.UnavailableError, match="cuda:99"):
        gpu_assay.load_file(path, "cuda:99")


@pytest.fixture
def allocated_bytes():
    """What has been allocated since the test began: now, and at the peak."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    start = torch.cuda.memory_allocated()
    return lambda: (
        torch.cuda.memory_allocated() - start,
        torch.cuda.max_memory_allocated() - start,
    )


@on_cuda
def test_there_is_one_copy_and_each_tensor_is_freed_alone(large, allocated_bytes):
    found = gpu_assay.load_file(large, DEVICE)
    now, peak = allocated_bytes()
    assert 96 * MIB < now == peak < 104 * MIB
    del found["t3"]
    assert 12 * MIB < now - allocated_bytes()[0] <= 14 * MIB


@on_cuda
def test_the_iterator_keeps_to_its_buffer(large, allocated_bytes):
    expected, names = oracle.load_file(large), []
    for name, tensor in gpu_assay.iter_tensors(large, DEVICE, buffer_bytes=30 * MIB):
        assert torch.equal(tensor.cpu(), expected[name]), name
        names.append(name)
        del tensor
    assert names == list(expected)
    assert allocated_bytes()[0] == 0
    assert allocated_bytes()[1] <= 30 * MIB


@on_cuda
@pytest.mark.parametrize("own_stream", [False, True])
def test_work_queued_on_reused_memory_comes_first(large, own_stream, allocated_bytes):
    expected = oracle.load_file(large)
    with (
        torch.cuda.stream(torch.cuda.Stream() if own_stream else None),
        gpu_assay.safe_open(large, "pt", DEVICE) as file,
    ):
        # Pinning, allocating and a kernel's first launch may each wait for the device.
        torch.cuda._sleep(1)
        old = file.get_tensor("t0").zero_()
        address = old.data_ptr()
        torch.cuda._sleep(200_000_000)
        old.zero_()
        del old
        new = file.get_tensor("t0")
        assert new.data_ptr() == address, "the test needs the allocator to reuse the block"
        assert torch.equal(new.cpu(), expected["t0"])


@on_cuda
def test_too_little_memory_leaves_nothing(large, allocated_bytes):
    reserved = torch.cuda.memory_reserved()
    torch.cuda.set_per_process_memory_fraction((reserved + 50 * MIB) / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(torch.cuda.OutOfMemoryError, match="needs 96 MiB on cuda:0") as caught:
            gpu_assay.load_file(large, DEVICE)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    now, peak = allocated_bytes()
    assert caught.tb and now == 0 < peak
    assert torch.cuda.memory_reserved() <= reserved
