import os
import subprocess
import sys

import pytest

from survcore.pipeline.batches import CLUSTER_SECONDS, batch_seconds, make_batches
from survcore.pipeline.costs import estimate
from survcore.pipeline.digests import Digests
from survcore.pipeline.planning import make_plan
from tests.pipeline.projects import SCAN


def batched(project, samples, features, cores=None, only=None):
    """As if the data had this size."""
    settings = project.settings()
    settings.samples, settings.sizes = samples, {"rna": [samples, features]}
    plan = make_plan(settings, project.results, Digests())
    jobs = [job for job in plan.jobs.values() if not only or job.rule in only]
    costs = {job.id: estimate(job, settings) for job in jobs}
    return plan, make_batches(jobs, costs, batch_seconds(sum(cost.seconds for cost in costs.values()), cores), "0")


@pytest.mark.parametrize("cores", [1, 8, None])
@pytest.mark.parametrize("size", [(240, 4), (2000, 20_000), (1000, 850_000), (500_000, 3000)])
def test_each_job_runs_once_and_after_all_that_it_needs(project, size, cores):
    project.set({f"analyses.copy{number}": SCAN for number in range(12)})
    plan, batches = batched(project, *size, cores)
    assert sorted(job for batch in batches.values() for job in batch.jobs) == sorted(plan.jobs)
    for place, batch in enumerate(batches.values()):
        assert set(batch.needs) <= set(list(batches)[:place])
        done = {job for earlier in batch.needs for job in batches[earlier].jobs}
        for job in batch.jobs:
            assert done >= set(plan.jobs[job].needs)
            done.add(job)


def test_a_small_study_is_one_process_and_small_steps_stay_off_the_cluster(project):
    assert [batch.rule for batch in batched(project, 1903, 489, cores=2)[1].values()] == ["fit"]
    small = ("scan_incidence", "scan_calibration", "report", "manifest")
    assert [batch.rule for batch in batched(project, 1903, 489, only=small)[1].values()] == ["quick"]


def test_cluster_jobs_take_minutes_and_requests_grow_with_the_data_and_on_retry(project):
    project.set({f"analyses.copy{number}": SCAN for number in range(12)})
    fits = [batch for batch in batched(project, 500_000, 3000)[1].values() if batch.rule == "fit"]
    assert all(60 < batch.seconds < 1.5 * CLUSTER_SECONDS for batch in fits) and len(fits) < 20
    (small,), large = batched(project, 240, 4)[1].values(), fits[0]
    assert large.mem_mb(1) > small.mem_mb(1) and large.runtime(1) > small.runtime(1)
    assert (large.mem_mb(3), large.runtime(3)) == (4 * large.mem_mb(1), 4 * large.runtime(1))
    assert large.threads == 1 < max(batch.threads for batch in batched(project, 20_000_000, 300)[1].values())


def test_the_libraries_keep_to_a_jobs_threads():
    code = """
from survcore.pipeline.batch import limit_threads
limit_threads(1)
import numba, pyarrow, scipy.linalg, threadpoolctl
pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print({numba.config.NUMBA_NUM_THREADS, pyarrow.cpu_count(), pyarrow.io_thread_count(), *pools})"""
    greedy = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "8")
    assert subprocess.check_output([sys.executable, "-c", code], env=greedy, text=True) == "{1}\n"
