"""Many ranks: one directory for a job, the report over it, and a launcher as the program."""

import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess

import pytest

from launchers import launch, mpirun, srun_task, torchrun, torchrun_worker
from support import GIB, MIB, overlong_lines, read_line, read_record, reason, unwrapped


@pytest.fixture
def under(build, tmp_path):
    """Runs a shell script under `assay run -o job`, under a real launcher."""

    def run(launcher, script, *options, env=None):
        words = [build / "bin" / "assay", "run", "-o", "job", *options, "--", "sh", "-c", script]
        return launch([*launcher, *words], tmp_path, env)

    return run


@pytest.fixture
def task(assay):
    """Runs one rank, with the given variables, into `job`."""

    def run(variables, script="true", *options, status=0):
        words = ["run", "-o", "job", *options, "--", "sh", "-c", script]
        return assay(*words, env=variables, status=status)

    return run


def states(job):
    return [rank["state"] for rank in job["ranks"]]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def uneven_work(truth, rank):
    """Of three ranks, 0 launches the most, 1 is the slowest, and 2 holds the most memory."""
    steps = "open begin step repeat $((30 - 10 * r)) [ launch quick ] finish end"
    steps += (
        " count items $((r + 1)) context buffer b $(((r + 1) * 8388608)) sleep $((r % 2 * 1500))"
    )
    return f"r=${rank}; exec {truth('')[0]} {steps}"


def check_uneven_work(job):
    assert (job["rank_count"], job["slowest_rank"], job["fullest_rank"]) == (3, 1, 2)
    launches = {"min": 10, "median": 20, "max": 30, "spread": 20}
    assert job["launches"] == launches | {"min_rank": 2, "max_rank": 0, "ranks": 3}
    assert [rank["launches"] for rank in job["ranks"]] == [30, 20, 10]
    assert job["phases"][0]["launches"] == job["launches"]
    assert job["counters"][0]["total"]["max"] == 3
    assert job["wall_seconds"]["max"] > 1.5
    memory = job["memory"]["peak_bytes"]
    assert memory["max"] == (24 + 2) * MIB  # `open` takes two
    assert (memory["spread"], job["fullest_by"]) == (16 * MIB, "memory.peak_bytes")


def test_open_mpi_ranks_write_side_by_side(under, truth, report, assay, check_record, tmp_path):
    result = under(mpirun(3), uneven_work(truth, "OMPI_COMM_WORLD_RANK"))
    assert result.returncode == 0, result.stderr
    assert "assay: rank 2 of 3: passed; its record is job/rank-2" in result.stderr
    job = report("job")
    assert (job["kind"], job["status"], job["launcher"]) == ("ranks", "passed", "Open MPI")
    check_uneven_work(job)
    records = [check_record(read_record(tmp_path / "job" / f"rank-{rank}")) for rank in range(3)]
    assert job["wall_seconds"]["median"] == statistics.median(r["wall_seconds"] for r in records)
    text = assay("report", "job").stdout
    assert "Slowest rank 1" in unwrapped(text)
    assert "Fullest rank 2" in unwrapped(text)
    assert not overlong_lines(text)
    assert json.loads(assay("verify", "--format=json", "job").stdout)["ranks"] == 3


def test_an_earlier_jobs_directory_is_refused_even_where_it_has_room(under, tmp_path):
    assert under(mpirun(2), "true").returncode == 0
    shutil.rmtree(tmp_path / "job" / "rank-1")
    before = contents(tmp_path)
    result = under(mpirun(2), "touch ran")
    assert result.returncode == 2
    assert "already exists" in result.stderr
    assert contents(tmp_path) == before


def test_a_launcher_as_the_program_is_shown_by_rank(audit, truth):
    result = audit([*mpirun(3), "sh", "-c", uneven_work(truth, "OMPI_COMM_WORLD_RANK")])
    assert result.record["launches"] == 60
    check_uneven_work(result.record["by_rank"])
    assert "Slowest rank 1" in unwrapped(result.stderr)
    assert not overlong_lines(result.stderr)


@pytest.mark.parametrize(
    ("steps", "is_noted"),
    [("open", False), ("open launch quick", True), ("begin a end", True), ("count a 1", True)],
)
def test_work_outside_the_ranks_is_noted(audit, truth, steps, is_noted):
    rank = ["env", "PMI_RANK=0", "PMI_SIZE=2", *truth("begin step sleep 50 end")]
    script = f"{shlex.join(truth(steps))}; {shlex.join(rank)}"
    notes = audit(["sh", "-c", script]).record["notes"]
    assert any("wasn't known to be a rank's" in note for note in notes) == is_noted


def test_ranks_without_an_agent_are_timed_from_outside(audit, truth):
    """Through the pipe rank 0 waits for rank 2, so it is the slowest on a busy machine too."""
    script = " | ".join(
        " ".join(f"{name}={value}" for name, value in srun_task(rank, 3).items())
        + f" {truth('')[0]} {steps}"
        for rank, steps in [(2, "hold 64 sleep 400 stamp done"), (0, "await-input sleep 900")]
    )
    job = audit(["sh", "-c", script], "--no-agent").record["by_rank"]
    assert states(job) == ["seen", "unseen", "seen"]
    assert (job["slowest_rank"], job["fullest_rank"]) == (0, 2)
    assert job["fullest_by"] == "host_memory.peak_bytes"
    assert job["ranks"][0]["wall_seconds"] >= 0.89
    assert job["ranks"][0]["host_memory"]["peak_bytes"] < 64 * MIB
    assert job["ranks"][2]["host_memory"]["peak_bytes"] > 64 * MIB


def test_a_diff_of_launchers_says_that_their_jobs_differ_in_size(assay, truth):
    for size in "23":
        rank = ["env", "PMI_RANK=0", f"PMI_SIZE={size}", *truth("begin step sleep 500 end")]
        assay("run", "-o", size, "--", *rank)
    assert "by_rank.rank_count: 2 in A, 3 in B" in assay("diff", "2", "3").stdout


def test_a_ranks_line_names_the_requirement_that_it_missed(task):
    gates = ["--require=wall_seconds>0", "--require=wall_seconds>1h"]
    line = task(srun_task(1, 2), "true", *gates, status=1).stderr
    assert "rank 1 of 2: failed; wall_seconds>1h is unmet; its record" in line


def test_a_rank_is_not_taken_for_a_launcher(task, report):
    task(srun_task(0, 2), "sleep 0.1")
    assert "by_rank" not in report("job/rank-0")


def test_torchrun_restarts_keep_every_attempt(under, report, tmp_path):
    wait = "until [ -e job/rank-0/record.json ]; do sleep 0.1; done"
    script = f"[ $RANK$TORCHELASTIC_RESTART_COUNT != 10 ] || {{ {wait}; exit 7; }}"
    result = under(torchrun(2, "--max-restarts=1"), script)
    assert result.returncode == 0, result.stderr
    job = report("job")
    assert (job["status"], job["launcher"], job["restarts"]) == ("passed", "torchrun", 1)
    assert [rank["record"] for rank in job["ranks"]] == ["rank-0.restart-1", "rank-1.restart-1"]
    assert report("job/rank-1")["program"]["exit_status"] == 7

    shutil.rmtree(tmp_path / "job" / "rank-1")
    before = contents(tmp_path)
    assert "already exists" in under(torchrun(2, "--max-restarts=1"), "touch ran").stderr
    assert contents(tmp_path) == before


def test_torchrun_as_the_program(audit, truth):
    job = audit([*torchrun(3), "sh", "-c", uneven_work(truth, "RANK")]).record["by_rank"]
    assert job["launcher"] == "torchrun"
    check_uneven_work(job)


def test_only_its_own_torchrun_may_start_a_rank_again(task, report):
    for rank in range(2):
        task(torchrun_worker(rank, 2, f"/tmp/{rank}"))
    for restart in range(2):
        task(torchrun_worker(0, 2, "/tmp/later", restart), status=2)
    task(torchrun_worker(0, 2, "/tmp/0", restart=1))
    assert states(report("job")) == ["passed", "missing"]
    task(torchrun_worker(1, 2, "/tmp/1"))  # it didn't fail, so its torchrun counts no restart
    assert states(report("job")) == ["passed", "passed"]


OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "4", "OMPI_COMM_WORLD_SIZE": "6"}
BATCH = {"SLURM_JOB_ID": "1", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}


@pytest.mark.parametrize(
    ("variables", "record"),
    [
        (srun_task(1, 2), "rank-1"),
        ({"PMI_RANK": "2", "PMI_SIZE": "3"}, "rank-2"),
        (srun_task(1, 2) | torchrun_worker(5, 8), "rank-5"),
        (srun_task(1, 2) | OPEN_MPI, "rank-4"),
        (OPEN_MPI | torchrun_worker(5, 8), "rank-5"),
        (OPEN_MPI | {"RANK": "1", "WORLD_SIZE": "2"}, "rank-4"),
        (BATCH, ""),
        (BATCH | {"SLURM_STEP_ID": "4294967290"}, ""),
        (srun_task(0, 1) | {"SLURM_NTASKS": "8", "PMI_RANK": "0", "PMI_SIZE": "1"}, ""),
        ({"RANK": "1", "WORLD_SIZE": "2", "LOCAL_RANK": "1"}, ""),
        (OPEN_MPI | {"OMPI_COMM_WORLD_RANK": "6"}, ""),
        (OPEN_MPI | {"OMPI_COMM_WORLD_RANK": "../1"}, ""),
    ],
)
def test_what_counts_as_a_launch(task, tmp_path, variables, record):
    task(variables)
    assert list(tmp_path.rglob("record.json")) == [tmp_path / "job" / record / "record.json"]


def test_a_late_rank_joins_and_no_one_else_does(task, report, tmp_path):
    task(srun_task(0, 2))
    before = contents(tmp_path)
    for stranger in [srun_task(1, 2, step=1), srun_task(0, 2), {}]:
        assert "already exists" in task(stranger, "touch ran", status=2).stderr
    assert contents(tmp_path) == before
    task(srun_task(1, 2))
    assert report("job")["status"] == "passed"


def test_a_rank_with_its_own_name_has_a_plain_record(build, report, assay, tmp_path):
    script = f"{build / 'bin' / 'assay'} run -o out.$OMPI_COMM_WORLD_RANK -- true"
    result = launch([*mpirun(2), "sh", "-c", script], tmp_path)
    assert result.returncode == 0, result.stderr
    assert "only rank 1 of 2" in result.stderr
    for folder in [tmp_path / "out.0", tmp_path / "out.1"]:
        assert report(folder) == read_record(folder)
        assert report(folder)["kind"] == "run"
        assert not any(path.is_symlink() for path in folder.iterdir())
        assay("verify", folder)
    shutil.rmtree(folder / "rank-1")
    assay("verify", folder)


@pytest.mark.parametrize(
    ("path", "variables", "kind"),
    [
        ("out/rank_003", srun_task(3, 4), "run"),
        ("new3/audit", srun_task(3, 4), "run"),
        ("old3/3/audit", srun_task(3, 4), "run"),
        ("gpu1", srun_task(3, 4) | {"SLURM_LOCALID": "1"}, "run"),
        (f"out.{os.uname().nodename}", srun_task(3, 4), "run"),
        (f"out.{os.getpid()}", srun_task(3, 4), "run"),
        ("out", torchrun_worker(0, 1), "run"),
        ("old3/job", srun_task(3, 4), "ranks"),
        ("job03000000000", srun_task(3, 4), "ranks"),
    ],
    ids=range(9),
)
def test_what_counts_as_a_ranks_own_name(assay, report, tmp_path, path, variables, kind):
    (tmp_path / "old3" / "3").mkdir(parents=True)
    assay("run", "-o", path, "--", "true", env=variables)
    assert report(path)["kind"] == kind
    assert (tmp_path / path / "record.json").exists() == (kind == "run")


@pytest.mark.parametrize("first", ["running", "killed", "finished"])
def test_a_name_is_a_ranks_own_only_until_another_joins(build, assay, report, tmp_path, first):
    words = [build / "bin" / "assay", "run", "-o", "run1", "--", "sh", "-c", "echo ready; cat"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, cwd=tmp_path, env=os.environ | srun_task(1, 2), **streams) as rank:
        read_line(rank.stdout)
        if first == "killed":
            rank.kill()
        if first != "running":
            rank.communicate()
        assert read_record(tmp_path / "run1")["kind"] == report("run1")["kind"] == "run"
        if first == "killed":
            shutil.copytree(tmp_path / "run1", tmp_path / "copy")  # follows links, as scp does
            assert report("copy") == report("run1")
        assay("run", "-o", "run1", "--", "true", env=srun_task(1, 2), status=2)
        assay("run", "-o", "run1", "--", "true", env=srun_task(0, 2))
    assert sorted(path.name for path in tmp_path.glob("run1/[!.]*")) == ["rank-0", "rank-1"]
    # As if a rank had been killed before it could take the links away.
    os.link(tmp_path / "run1" / "rank-1" / "record.json", tmp_path / "run1" / "record.json")
    assert states(report("run1")) == ["passed", "crashed" if first == "killed" else "passed"]
    assay("verify", "run1", status=3 if first == "killed" else 0)


def test_a_lone_ranks_record_is_refused_even_without_its_rank_folder(assay, tmp_path):
    """MPICH's jobs are all alike, so the next one's figures would hide behind these."""
    words, place = ["run", "-o", "out.1", "--", "true"], {"PMI_RANK": "1", "PMI_SIZE": "2"}
    assay(*words, env=place)
    shutil.rmtree(tmp_path / "out.1" / "rank-1")
    before = contents(tmp_path)
    assert "already exists" in assay(*words, env=place, status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["job", "job/notes"])
def test_a_users_files_are_refused(task, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert "already exists" in task(srun_task(0, 2), status=2).stderr
    assert contents(tmp_path) == before


def test_without_a_name_ranks_meet_only_if_the_job_has_an_id(assay, report, tmp_path):
    for rank in range(2):
        assay("run", "--", "true", env=srun_task(rank, 2))
    (job,) = (tmp_path / "assay-records").iterdir()
    assert states(report(job)) == ["passed", "passed"]
    for rank in "01":
        assay("run", "--", "true", env={"PMI_RANK": rank, "PMI_SIZE": "2"})
    assert len(list(tmp_path.glob("assay-records/*/record.json"))) == 2


def test_every_rank_in_trouble_is_named(task, start, report, assay, tmp_path):
    job = tmp_path / "record"
    (tmp_path / "job").symlink_to(job)
    waiting = []
    for rank in [1, 2]:
        env = os.environ | srun_task(rank, 8)
        waiting.append(start(["sh", "-c", "echo ready; exec sleep 60"], env=env))
        read_line(waiting[-1].stdout)
    os.killpg(waiting[0].pid, signal.SIGKILL)
    waiting[0].wait()
    task(srun_task(0, 8))
    assert (report(job)["status"], report(job)["still_running"]) == ("incomplete", True)
    assay("verify", job, status=3)

    task(srun_task(3, 8), "kill -SEGV $$", status=139)
    task(srun_task(4, 8))
    (job / "rank-4" / "record.json").write_text("{")
    shutil.copytree(job / "rank-0", job / "rank-5")
    found = report(job)
    assert states(found) == ["passed", "crashed", "running", "failed"] + 2 * ["damaged"] + 2 * [
        "missing"
    ]
    assert found["status"] == "failed"
    assert "rank 1 (crashed)" in reason(found, "energy.joules")
    text = unwrapped(assay("report", job).stdout)
    for words in ["Crashed rank 1", "Running rank 2", "rank 3 ended by signal 11"]:
        assert words in text
    assert "Damaged ranks 4-5" in text
    assert "Missing ranks 6-7" in text
    assert "rank 5: it is the record of rank 0" in unwrapped(assay("verify", job, status=1).stdout)


def test_verify_finds_an_edit_in_one_rank(task, assay, tmp_path):
    for rank in range(2):
        task(srun_task(rank, 2))
    path = tmp_path / "job" / "rank-1"
    (path / "record.json").write_text(json.dumps(read_record(path) | {"wall_seconds": 9.5}))
    assert "rank 1: wall_seconds is 9.5" in assay("verify", "job", status=1).stdout


def test_a_directory_with_no_readable_rank_is_still_reported(report, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "rank-1").symlink_to(".")
    job = report("job")
    assert (job["status"], states(job)) == ("incomplete", ["missing", "damaged"])
    assert job["wall_seconds"] is None


def test_a_shared_gpu_counts_once_for_the_time_that_any_rank_ran(
    assay, start, standins, truth, report, tmp_path
):
    """GPU 0 draws 100 W and GPU 1 200 W. Ranks 0 and 1 overlap, and rank 2 comes after a pause."""

    def begin(rank, gpu, steps):
        script = f"echo $$ >> gpu{gpu}; exec {truth('')[0]} stamp at {steps} stamp at"
        process = start(["sh", "-c", script], env=os.environ | standins() | srun_task(rank, 4))
        return process, float(read_line(process.stdout).split()[1])

    def end(process):
        return float(process.communicate()[0].split()[-1])

    first, alone = begin(0, 0, "sleep 700 stamp at sleep 900"), begin(3, 1, "sleep 1500")
    read_line(first[0].stdout)
    second = begin(1, 0, "sleep 1700")
    together = max(end(first[0]), end(second[0])) - first[1]
    end(alone[0])
    launch(["sleep", "0.7"], tmp_path)
    third = begin(2, 0, "sleep 1500")
    later = end(third[0]) - third[1]

    job = report("record")
    ranks = [read_record(tmp_path / "record" / f"rank-{rank}") for rank in range(4)]
    shared, own = job["devices"]
    assert (shared["ranks"], own["ranks"]) == ([0, 1, 2], [3])
    assert shared["energy_joules"] == pytest.approx(100 * (together + later), rel=0.08)
    assert own["energy_joules"] == ranks[3]["energy"]["joules"]
    assay("report", "record", f"--require=devices[0].energy_joules=={shared['energy_joules']}")
    assert job["energy"]["joules"] == pytest.approx(shared["energy_joules"] + own["energy_joules"])
    assert (job["memory"]["peak_bytes"]["max"], job["fullest_rank"]) == (2 * GIB, 3)
    assert job["gpu"]["utilisation"]["max_percent"]["spread"] == 20
