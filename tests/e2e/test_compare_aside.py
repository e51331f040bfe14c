"""assay compare --check-file: an earlier file never passes for a run's, and is never lost."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest_plugins = ["comparing"]


def test_the_users_own_file_is_never_lost(compare, script, tmp_path):
    (tmp_path / "out").write_text("precious")
    compare("--pairs 1 --check-file out", "false", "true", status=1)
    assert (tmp_path / "out").read_text() == "precious"
    appends = script("echo more >>out")
    result = compare("--pairs 2 --check-file out", appends, appends)
    assert (result.path / "reference-0-displaced").read_text() == "precious"
    assert [path.name for path in tmp_path.glob("out*")] == ["out"]


@pytest.fixture(params=["beside the record", "on another filesystem"])
def users_file(request, tmp_path):
    """A private file in a folder of its own."""
    home = tmp_path if "beside" in request.param else Path("/dev/shm")
    if home != tmp_path and (not home.is_dir() or home.stat().st_dev == tmp_path.stat().st_dev):
        pytest.skip("needs /dev/shm as a filesystem of its own")
    with tempfile.TemporaryDirectory(dir=home) as parent:
        file = Path(parent, "results", "out")
        file.parent.mkdir()
        file.write_text("precious")
        file.chmod(0o640)
        os.utime(file, (1e9, 1e9))
        yield file


def test_the_users_file_outlives_a_cleaning_of_its_folder(compare, script, users_file):
    options = f"--pairs 2 --check-file {users_file} --prepare 'rm -rf {users_file.parent}'"
    compare(options, "false", "false", status=1)
    found = users_file.stat()
    assert (users_file.read_text(), found.st_mode & 0o777, found.st_mtime) == (
        "precious",
        0o640,
        1e9,
    )

    writes = script(f"mkdir -p {users_file.parent}; echo 42 >{users_file}")
    result = compare(options, writes, writes)
    assert (result.path / "reference-0-displaced").read_text() == "precious"
    assert "as reference-0-displaced" in result.text
    assert compare(options, writes, "true", status=1).outputs == ["right", "wrong"]


def test_the_users_file_outlives_a_cleaning_of_the_record(assay, users_file):
    options = ["-o", "built/record", "--prepare=rm -rf built", "--check-file", users_file]
    writes = f"echo 1 >{users_file}"
    refusal = assay("compare", *options, writes, writes, status=2).stderr
    (saved,) = users_file.parent.glob("out.assay-aside-*")
    assert saved.read_text() == "precious"
    assert saved.name in refusal


def test_a_file_that_no_run_replaces_stays_the_same_file(compare, users_file):
    before = users_file.stat()
    result = compare(f"--check-file {users_file}", "false", "false", status=1)
    assert os.path.samestat(users_file.stat(), before)
    assert not list(result.path.glob("*-displaced"))


@pytest.mark.parametrize(
    ("options", "writes"),
    [
        ("--check-file out", "echo 42 >new; mv new out"),
        ("--check-file out", "echo 42 >data; ln -sf data out"),
        ("--check-file folder/out -p 'ln -sfn . folder'", "echo 42 >folder/out"),
    ],
)
def test_a_changed_link_lets_no_stale_file_pass(compare, script, tmp_path, options, writes):
    if "folder" not in options:
        (tmp_path / "out").symlink_to("elsewhere")
    result = compare(f"--pairs 4 --seed 1 {options}", script(writes), "touch out", status=1)
    assert result.outputs == ["right", "wrong"]


def test_nothing_is_put_back_over_another_file(compare, script, users_file, tmp_path):
    (tmp_path / "golden").mkdir()
    (tmp_path / "golden" / "out").write_text("gold")
    links = script(f"rm -r {users_file.parent}; ln -s $PWD/golden {users_file.parent}; false")
    result = compare(f"--check-file {users_file}", links, links, status=1)
    assert (tmp_path / "golden" / "out").read_text() == "gold"
    assert (result.path / "reference-0-displaced").read_text() == "precious"


def test_a_file_that_a_run_only_links_to_is_left_alone(compare, script, users_file, tmp_path):
    (tmp_path / "fresh").mkdir()
    writes = script("echo precious >fresh/out; ln -sfn fresh latest")
    links = script(f"ln -sfn {users_file.parent} latest")
    compare("--pairs 4 --check-file latest/out", writes, links, status=None)
    assert users_file.read_text() == "precious"


@pytest.mark.parametrize("path", ["new/deeper/out", "./new//./deeper/out", "dangling"])
def test_a_file_in_a_folder_that_the_runs_make_is_taken_away(compare, script, tmp_path, path):
    (tmp_path / "dangling").symlink_to("new/deeper/out")
    appends = script("mkdir -p new/deeper; echo more >>new/deeper/out")
    assert compare(f"--pairs 2 --check-file {path}", appends, appends).outputs == ["right"] * 2


def test_no_run_sees_the_file_that_was_moved_aside(compare, script):
    lists = script("mkdir -p results; echo 42 >results/out; ls -A results")
    result = compare("--pairs 2 --check-stdout --check-file results/out", lists, lists)
    assert result.outputs == ["right", "right"]


def test_a_link_is_written_through_and_stays(compare, script, users_file, tmp_path):
    (tmp_path / "link").symlink_to(users_file)
    appends = script("echo more >>link")
    result = compare("--pairs 2 --check-file link", appends, appends)
    assert (result.path / "reference-0-displaced").read_text() == "precious"
    assert ((tmp_path / "link").readlink(), users_file.read_text()) == (users_file, "more\n")
    assert not list(result.path.glob(".*"))


def test_a_killed_comparison_leaves_the_users_file_where_the_docs_say(
    build, script, users_file, tmp_path
):
    kills = script("kill -KILL $PPID")
    options = ["--check-file", users_file, "-o", tmp_path / "killed"]
    ran = subprocess.run(
        [build / "bin" / "assay", "compare", *options, kills, kills], cwd=tmp_path, check=False
    )
    assert ran.returncode == -signal.SIGKILL
    places = [
        *tmp_path.glob("killed/reference-0-displaced"),
        *users_file.parent.glob("out.assay-*"),
    ]
    assert [place.read_text() for place in places] == ["precious"]
