"""Fixtures of the GPU suite, every test of which is skipped on a machine without an NVIDIA GPU."""

import ctypes
import os
import uuid

import pytest

from captures import Workshop
from claims import judge, read_truth

COMPUTE_CAPABILITY_MAJOR = 75  # of CUdevice_attribute


@pytest.fixture(scope="session", autouse=True)
def gpu_uuid():
    """The UUID of CUDA's first device.

    The driver is asked, not Assay, so that a fault in Assay can't skip the suite. This makes no
    context, and it keeps the driver initialised, which shortens the start of every test program.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("needs an NVIDIA GPU: no driver is installed")
    identifier = ctypes.create_string_buffer(16)
    error = driver.cuInit(0) or driver.cuDeviceGetUuid_v2(identifier, 0)
    if error:
        pytest.skip(f"needs an NVIDIA GPU: the driver answers with error {error}")
    return f"GPU-{uuid.UUID(bytes=identifier.raw)}"


@pytest.fixture(scope="session")
def is_hopper(gpu_uuid):
    """Whether the first device runs code that was built for sm_90, as the driver has it."""
    major = ctypes.c_int()
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, 0) == 0
    return major.value == 9


@pytest.fixture
def cuda_truth(build):
    """The path of the CUDA program of known truth."""
    program = build / "tests" / "bin" / "cuda-truth"
    if not os.access(program, os.X_OK):
        pytest.skip("needs a build with the tests and with nvcc")
    return str(program)


@pytest.fixture
def audit_truth(audit):
    """Like `audit`, and fails with a list of every figure that contradicts the program."""

    def run(command, *options, **keywords):
        result = audit(command, *options, **keywords)
        print(result.stderr)
        claims = judge(result.record, read_truth(result.stdout), kernels="--kernels" in options)
        wrong = [str(claim) for claim in claims if not claim.holds]
        if wrong:
            pytest.fail("\n".join([*wrong, f"unavailable: {result.record['unavailable']}"]), False)
        return result

    return run


@pytest.fixture(params=[(), ("--kernels",)], ids=["default", "kernels"])
def detail(request):
    """Runs a test with and without kernel records."""
    return request.param


@pytest.fixture(scope="session")
def workshop(build, tmp_path_factory):
    shop = Workshop(build, tmp_path_factory.mktemp("captures"))
    if not os.access(shop.program, os.X_OK):
        pytest.skip("needs a build with the tests and with nvcc")
    return shop
