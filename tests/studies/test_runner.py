import os
import signal
import socket
import subprocess
import sys
import textwrap

import pytest

from hf_surg.errors import UserError
from hf_surg.studies.runner import Job, Runner

# Rank 1 finishes one job and is killed in its second, while rank 0 is held in its first.
TWO_RANKS = """
    import os, signal, sys, time
    from pathlib import Path
    from accelerate import PartialState
    from hf_surg.studies.runner import Job, Runner

    out, rank = Path(sys.argv[1]), PartialState(cpu=True).process_index
    assert PartialState().num_processes == 2

    def work(run, folder):
        if rank == 1 and list(out.glob("runs/*/by-1")):
            (out.parent / "dying").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        while rank == 0 and not (out.parent / "dying").exists():
            time.sleep(0.01)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"by-{rank}").touch(exist_ok=False)
        return {"world_size": run.world_size}

    runner = Runner(out, {})
    jobs = [Job({"number": number}, work) for number in range(5)]
    runner.complete(jobs)
    print(runner.is_main, [runner.result(job)["world_size"] for job in jobs], flush=True)
    os._exit(0)
"""


def test_jobs_run_once_after_what_they_need_and_resume(tmp_path):
    done, failing = [], {"b"}

    def job(name, *needs):
        def work(run, folder):
            if name in failing:
                raise KeyboardInterrupt
            done.append(name)
            return {"name": name, "seed": run.seed}

        return Job({"name": name}, work, 7, needs)

    jobs = [job("a", job("source", job("vectors"))), job("b", job("source")), job("a"), job("c")]
    assert Runner(tmp_path, {"data": 1}).announce(jobs[:2]) == (4, 0)
    with pytest.raises(KeyboardInterrupt):
        Runner(tmp_path, {"data": 1}).complete(jobs)
    failing.clear()
    runner = Runner(tmp_path, {"data": 1})
    assert runner.announce(jobs) == (5, 3)
    runner.complete(jobs)
    assert done == ["vectors", "source", "a", "b", "c"]
    assert runner.result(jobs[1]) == {"name": "b", "seed": 7}


def test_another_study_or_other_files_are_left_alone(tmp_path):
    Runner(tmp_path / "study", {"data": 1, "preset": "paper"}).complete([])
    with pytest.raises(UserError, match=r"differs in: data\."):
        Runner(tmp_path / "study", {"data": 2, "preset": "paper"})
    with pytest.raises(UserError, match="other files"):
        Runner(tmp_path, {})


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_ranks_share_the_jobs_and_take_over_from_a_killed_one(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    shared = {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2"}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(TWO_RANKS), str(tmp_path / "study")],
            env={**os.environ, **shared, "RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        printed = [rank.communicate(timeout=180)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, -signal.SIGKILL]
    assert printed[0].splitlines()[-1] == "True [1, 1, 1, 1, 1]"
    workers = sorted(path.name for path in tmp_path.glob("study/runs/*/by-*"))
    assert workers == ["by-0"] * 4 + ["by-1"]
