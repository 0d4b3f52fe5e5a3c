import os
import subprocess
import sys

import numba
from numba.core.caching import CacheImpl

from survcore.engine.kernel_cache import cached

MODULE = """
from survcore.engine.jit import entry_point

@entry_point
def double(x):
    return 2 * x

print(double(1.5), len(double.stats.cache_hits))
"""


def test_processors_that_share_a_folder_keep_their_own_code_and_damage_is_repaired(tmp_path):
    (tmp_path / "kernels.py").write_text(MODULE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    processors = [{}, {"NUMBA_CPU_NAME": "generic"}]

    def at_once():
        command = [sys.executable, tmp_path / "kernels.py"]
        jobs = [subprocess.Popen(command, env=environment | own, stdout=-1, text=True) for own in processors]
        return sorted(job.communicate()[0] for job in jobs)

    assert at_once() == ["3.0 0\n", "3.0 0\n"]
    one, _ = (tmp_path / "cache").glob("*/*")
    one.write_bytes(one.read_bytes()[:-9] + b"123456789")
    assert at_once() == ["3.0 0\n", "3.0 1\n"]


def test_with_nowhere_to_write_a_kernel_still_runs(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert cached(numba.njit(lambda x: x + 1))(1) == 2
