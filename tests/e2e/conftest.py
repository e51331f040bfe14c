"""Fixtures of the end-to-end tests: programs of known truth, stand-ins, and audits in progress."""

import contextlib
import functools
import json
import os
import shlex
import signal
import subprocess

import pytest

from hip_checks import forwarder_environment
from replaying import Replayer
from saved_launches import Capture
from support import standin_environment

# Only its symbols, parameters and variable matter: tests/standins/client_kernels.c does the work.
STANDIN_KERNELS = """
__device__ unsigned char amount = 1;
struct __attribute__((packed)) Chain { unsigned char links; void *first; };
__global__ void add(unsigned char *bytes, unsigned long count) { bytes[count] += amount++; }
extern "C" __global__ void chase(Chain chain) { amount = chain.links; }
"""


@pytest.fixture(scope="session")
def truth(build):
    """Makes the command that takes these steps; tests/programs/steps.h describes them."""
    return lambda steps: [str(build / "tests" / "bin" / "truth"), *shlex.split(steps)]


@pytest.fixture
def nvtx_header(truth):
    if b"no step" in subprocess.run(truth("push a"), capture_output=True, check=False).stderr:
        pytest.skip("needs the CUDA toolkit's nvtx3 header")


@pytest.fixture
def measure(audit, truth):
    """Audits the program of known truth."""
    return lambda steps, *options, **keywords: audit(truth(steps), *options, **keywords)


@pytest.fixture
def report(assay, check_record):
    """What `assay report` makes of a record, finished or not."""
    return lambda path: check_record(json.loads(assay("report", "--format=json", path).stdout))


@pytest.fixture
def start(build, tmp_path):
    """Starts an audit into tmp_path/record, in a session of its own that ends with the test."""
    started = []

    def run(command, *options, launcher=(), **keywords):
        words = [build / "bin" / "assay", "run", "-o", tmp_path / "record", *options, "--"]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | keywords
        process = subprocess.Popen(
            [*launcher, *words, *command], cwd=tmp_path, start_new_session=True, **streams
        )
        started.append(process)
        return process

    yield run
    for process in started:
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def standins(build, tmp_path):
    """Makes the environment of a machine with three stand-in GPUs; see tests/standins."""
    return functools.partial(standin_environment, build, tmp_path)


@pytest.fixture(scope="session")
def client(build):
    """Makes the command that takes these steps on the CUDA stand-ins."""
    folder = build / "tests" / "bin"
    if not (folder / "standin-client-none").exists():
        pytest.skip("the CUDA stand-ins need the toolkit's headers")
    return lambda steps, cupti="none": [folder / f"standin-client-{cupti}", *shlex.split(steps)]


@pytest.fixture
def take_capture(assay, check_record, tmp_path_factory):
    """Runs `assay capture`, and checks and verifies the record."""

    def run(command, *options, **keywords):
        path = tmp_path_factory.mktemp("capture") / "record"
        result = assay("capture", "-o", path, *options, "--", *command, **keywords)
        record = check_record(json.loads((path / "record.json").read_text()))
        assay("verify", path)
        return Capture(record, path, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def cubins(tmp_path_factory, cuda_tool):
    """Two modules with the same kernels."""
    nvcc = cuda_tool("nvcc")
    folder = tmp_path_factory.mktemp("cubins")
    (folder / "a.cu").write_text(STANDIN_KERNELS)
    subprocess.run([nvcc, "-cubin", "-arch=sm_90", "a.cu"], cwd=folder, check=True)
    (folder / "b.cubin").write_bytes((folder / "a.cubin").read_bytes() + bytes(100_000))
    return folder / "a.cubin", folder / "b.cubin"


@pytest.fixture
def on_cuda(take_capture, client, standins, cubins):
    """Captures these steps on the stand-ins, with the two modules as programs `p` and `q`."""

    def run(steps, *options, status=0, **settings):
        command = client(f"open 0 program p {cubins[0]} program q {cubins[1]} {steps}")
        return take_capture(command, *options, status=status, env=standins(backed=1, **settings))

    return run


@pytest.fixture(scope="session")
def replayer(build, tmp_path_factory, check_record):
    return Replayer(build, tmp_path_factory.mktemp("replays"), check_record)


@pytest.fixture
def loading_standins(build, standins):
    """Like `standins`, with a driver whose streams run late and a filesystem that can misbehave."""
    folder = build / "tests" / "standins"
    if not (folder / "streams").exists():
        pytest.skip("the CUDA stand-ins need the toolkit's headers")

    def environment(**settings):
        usual = standins(backed=1, **settings)
        return usual | {
            "LD_LIBRARY_PATH": f"{folder / 'streams'}:{usual['LD_LIBRARY_PATH']}",
            "LD_PRELOAD": str(folder / "lib" / "libfile-faults.so.1"),
        }

    return environment


@pytest.fixture
def hip_standins(build, loading_standins):
    """Like `loading_standins`, with the HIP runtime of tests/forwarder on top."""

    def environment(**settings):
        return forwarder_environment(build, loading_standins(**settings))

    return environment
