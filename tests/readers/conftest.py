import gzip

import numpy as np
import pandas as pd
import pytest

from survcore.readers import limits, open_matrix, read_table
from survcore.study.sources import MatrixSource, TableSource


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.txt"):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") and isinstance(content, str) else data)
        return path

    return save


@pytest.fixture
def table(save):
    """Reads a path, or text that it saves first."""
    return lambda file, **keys: read_table(TableSource(path=save(file) if isinstance(file, str) else file, **keys))


class Whole:
    """A matrix read to its end. By default, the study's samples are S0, S1 and so on."""

    def __init__(self, path, ids=None, **keys):
        is_sample = ids if callable(ids) else set(ids or (f"S{i}" for i in range(1000))).__contains__
        matrix = open_matrix(MatrixSource(path=path, **keys), is_sample)
        self.blocks = list(matrix.blocks())
        features = [name for block in self.blocks for name in block.features]
        self.values = pd.DataFrame(np.hstack([block.values for block in self.blocks]), matrix.samples, features)
        self.annotations = pd.concat([block.annotations for block in self.blocks]).set_axis(features)
        self.notes, self.genotypes = " ".join(matrix.notes), matrix.genotypes
        self.batches = matrix.batches


@pytest.fixture
def matrix(save):
    return lambda file, *ids, **keys: Whole(save(file) if isinstance(file, str) else file, *ids, **keys)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 150)
    monkeypatch.setattr(limits, "BATCH_CHARACTERS", 40)


@pytest.fixture
def frame():
    """Samples × features, with gaps."""
    random = np.random.default_rng(1)
    values = random.normal(size=(60, 70)).round(4)
    values[random.random(values.shape) < 0.1] = np.nan
    return pd.DataFrame(values, [f"S{i}" for i in range(60)], [f"g{i}" for i in range(70)])
