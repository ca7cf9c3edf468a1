import psutil
import pytest

from riclab.planning import plan, specs_of
from riclab.runs.kept_workers import keeping_workers
from riclab.runs.pool import run_all


@pytest.fixture
def jobs():
    job = plan("urban-ring", {"ues.count": 5, "duration_s": 1}, None, apps=specs_of("a3"))
    return [job.model_copy(update={"seed": seed}) for seed in range(2)]


@pytest.fixture
def new_processes():
    earlier = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - earlier


def test_workers_serve_one_batch_after_another_and_end_with_the_outermost_block(jobs, new_processes):
    with keeping_workers():
        with keeping_workers():
            first = run_all(jobs, 2)
        workers = new_processes()
        second = run_all(jobs, 2)
        assert len(workers) == 2
        assert new_processes() == workers

    assert not new_processes()
    assert [result.kpis for result in first] == [result.kpis for result in second]


def test_workers_that_started_in_another_folder_are_not_used(jobs, new_processes, tmp_path, monkeypatch):
    with keeping_workers():
        run_all(jobs, 2)
        workers = new_processes()
        monkeypatch.chdir(tmp_path)
        run_all(jobs, 2)
        assert {worker.cwd() for worker in new_processes() - workers} == {str(tmp_path)}


def test_an_interruption_stops_the_workers_at_once(jobs, new_processes):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with keeping_workers():
        with pytest.raises(KeyboardInterrupt):
            run_all(jobs, 2, interrupt)
        assert not new_processes()
