import os
import subprocess
import sys

import pytest

import survcore as sc

# A single fit runs most kinds of kernel. The whole scan would take minutes to compile this way.
FIT = "sc.cox(sc.Outcome([1, 2, 3, 4, 5, 6], [1, 1, 0, 1, 1, 0], 0), [2, 0, 1, 3, 0, 1]).beta[0]"


def test_numbas_own_compiler_gives_the_same_fit(tmp_path):
    environment = os.environ | {"SURVCORE_STOCK_NUMBA": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", f"import survcore as sc; print({FIT})"]
    found = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    assert float(found) == pytest.approx(eval(FIT, {"sc": sc}), rel=1e-9)
