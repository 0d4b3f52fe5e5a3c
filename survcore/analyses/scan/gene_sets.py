"""Tests whether the members of each gene set stand out in a scan, under every model and cause."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from survcore.analyses.scan import tables
from survcore.analyses.scan.confounding import Recheck
from survcore.analyses.scan.set_members import matched_sets
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.confounding import moved
from survcore.estimators.gene_sets.competitive import GeneSets
from survcore.estimators.gene_sets.correlation import Directions, SetCorrelations
from survcore.estimators.meta import ranked_list
from survcore.significance import FALSE_DISCOVERY_RATE, LEVEL
from survcore.study.analyses import Scan

DRAWN = 10  # sets of each model and cause
Fit = tuple[str, str]  # a model and a cause


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    tests = []
    members = []
    if task.analysis.gene_sets:
        sets, _ = matched_sets(task.name, task.analysis, task.stores)
        statistics = {
            (str(model), str(cause)): ranked_list(rows).reindex(sets.features).to_numpy(float)
            for (model, cause), rows in task.table("associations").groupby(["model", "cause"], sort=False)
        }
        for (model, cause), correlations in _correlations(task, sets, statistics).items():
            z = statistics[model, cause]
            table = _tests(Recheck(task, model, cause), sets, z, correlations)
            tests.append(table.assign(model=model, cause=cause))
            members += [each.assign(model=model, cause=cause) for each in _drawn(sets, z, tests[-1])]
    return {
        table.name: stacked(pieces, table.columns.split())
        for table, pieces in ((tables.GENE_SETS, tests), (tables.GENE_SET_MEMBERS, members))
    }


def _tests(recheck: Recheck, sets: GeneSets, z: Floats, correlations: Floats) -> pd.DataFrame:
    """With a note on each hit whose effect a fuller adjustment shrinks, so that it loses even its own significance."""
    tests = sets.test(z, correlations)
    hits = tests["q"] < FALSE_DISCOVERY_RATE
    adjustments = recheck.adjustments if hits.any() else ()
    for adjustment in adjustments:
        adjusted = np.full(len(z), np.nan)
        try:
            for block in recheck.task.feature_source.blocks():
                rows = sets.features.get_indexer(block.kept)
                adjusted[rows] = recheck.estimate(recheck.matrices(block), adjustment).deviate
        except InputError:
            continue
        again = sets.test(np.where(np.isfinite(z), adjusted, np.nan), correlations).set_index("set").loc[tests["set"]]
        holds = (again["p"].to_numpy() < LEVEL) & (again["direction"].to_numpy() == tests["direction"].to_numpy())
        # A statistic is a set's effect in standard errors, and the adjustment widens these.
        widening = recheck.widening(adjustment)
        ones = np.ones(len(tests))
        effects = again["statistic"].to_numpy() * widening
        lost = hits & ~holds & moved(tests["statistic"].to_numpy(), ones, effects, ones * widening, widening)
        tests = tests.assign(note=tests["note"].mask(lost, f"It does not hold once {adjustment.condition}."))
    return tests


def _correlations(task: Task[Scan], sets: GeneSets, statistics: Mapping[Fit, Floats]) -> dict[Fit, Floats]:
    """Of each set's members, from one reading of the assay."""
    analysis = task.analysis
    sample = task.stretches
    directions = {
        (model, cause): Directions(sample, cause, model, analysis.ties, analysis.interaction, task.study.study.seed)
        for (model, cause), z in statistics.items()
        if np.isfinite(z).any()
    }
    sums = {fit: SetCorrelations(len(sets.names), each.dimensions) for fit, each in directions.items()}
    blocks = task.feature_source.blocks() if directions else ()
    for block in blocks:
        assert block.values is not None
        rows = sets.features.get_indexer(block.values.columns)
        frames = [frame.to_numpy().T.take(sample.subject, axis=1) for frame in (block.values, *(block.adjust or ()))]
        for fit, own in directions.items():
            tested = np.flatnonzero(np.isfinite(statistics[fit][rows]))
            values, *companions = (frame if len(tested) == len(frame) else frame[tested] for frame in frames)
            sums[fit].add(sets.among(rows[tested]), own.of(values, companions))
    untested = np.full(len(sets.names), np.nan)
    return {fit: sums[fit].correlations() if fit in sums else untested for fit in statistics}


def _drawn(sets: GeneSets, z: Floats, tests: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The members of the strongest sets that stand for their groups."""
    strongest = tests["set"][tests["p"].notna() & (tests["set"] == tests["group"])][:DRAWN]
    membership = sets.membership[sets.names.get_indexer(strongest)].toarray() > 0
    for name, inside in zip(strongest, membership & np.isfinite(z), strict=True):
        others = z[~inside & np.isfinite(z)].mean()
        yield pd.DataFrame({"set": name, "feature": sets.features[inside], "z": z[inside], "others_mean_z": others})
