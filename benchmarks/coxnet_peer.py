"""scikit-survival's path on the data that peers.py wrote: its seconds, last penalty and last coefficients."""

import sys
import time
from pathlib import Path

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

folder, alpha = Path(sys.argv[1]), float(sys.argv[2])
data = np.fromfile(folder / "data").reshape(len((folder / "names").read_text().split()), -1).T
model = CoxnetSurvivalAnalysis(l1_ratio=alpha, alpha_min_ratio=0.01)
start = time.process_time()
model.fit(data[:, 2:], Surv.from_arrays(data[:, 1] == 1, data[:, 0]))
np.r_[time.process_time() - start, model.alphas_[-1], model.coef_[:, -1]].tofile(folder / "out")
