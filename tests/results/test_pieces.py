"""What is done in pieces equals what is done at once."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from survcore.estimators import multiplicity
from survcore.report.scan import thinning
from survcore.results import pieces
from survcore.results.tables import read_table, write_table


@pytest.mark.parametrize("size", [0, 1, 2, 1001])
def test_a_family_gives_any_piece_the_q_of_the_whole(size, monkeypatch):
    monkeypatch.setattr(multiplicity, "_AT_ONCE", 64)
    p = (np.random.default_rng(size).uniform(size=size) ** 3).round(3)  # with ties and zeros
    family = multiplicity.Family(np.append(np.nan, p))
    expected = false_discovery_control(p) if size else p
    np.testing.assert_allclose(family.q(np.append(p, np.nan)), np.append(expected, np.nan), rtol=1e-12)
    assert (family.count, family.discoveries(0.0501)) == (size, (expected < 0.0501).sum())
    np.testing.assert_equal(family.inflation, multiplicity.inflation(p))


def test_pieces_with_other_columns_make_one_table_and_one_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 2)
    parts = [
        pd.DataFrame({"p": [0.5, np.nan], "n": [1, 2], "note": np.nan}),
        pd.DataFrame(columns=["p", "n"]),
        pd.DataFrame({"p": [0.1, 0.5], "n": [3.5, 4], "note": ["=A1", None], "late": ["x", "y"]}),
    ]
    pieces.write_pieces(iter(parts), tmp_path / "pieces.parquet", "stamp", twin=True)
    write_table(pieces.joined(parts), tmp_path / "whole.parquet", "stamp", twin=True)
    pd.testing.assert_frame_equal(read_table(tmp_path / "pieces.parquet"), read_table(tmp_path / "whole.parquet"))
    assert (tmp_path / "pieces.tsv").read_text() == (tmp_path / "whole.tsv").read_text()
    assert len(list(tmp_path.iterdir())) == 4
    assert pieces.smallest(pieces.read_pieces([tmp_path / "pieces.parquet"]), "p", 3)["n"].tolist() == [3.5, 1, 4]


def test_thinning_keeps_the_strongest_and_each_chromosomes_ends(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_HELD", 3000)
    monkeypatch.setattr(thinning, "GRID", 10)
    z = np.random.default_rng(1).normal(size=20_000)
    rows = pd.DataFrame({"model": "m", "cause": "c", "beta": z, "neg_log10_p": z**2, "position": np.arange(len(z))})
    rows["chromosome"] = (rows["position"] // 7000).astype(str).where(rows["position"] != 5)
    results = SimpleNamespace(pieces=lambda *_: (rows[start : start + 1000] for start in range(0, len(z), 1000)))
    kept, unplaced = thinning.plotted_rows(results, SimpleNamespace(model="m", cause="c"))
    assert len(kept) <= 3000 and unplaced == 1
    assert {0, 6999, 7000, 19_999, *rows.nlargest(100, "neg_log10_p")["position"]} <= set(kept["position"])
