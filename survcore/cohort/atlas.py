"""The cohort of each endpoint of an atlas. It is that of an analysis of the endpoint alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.cohort.assays.store import Store
from survcore.cohort.build import Builder
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.cohort import Cohort
from survcore.cohort.endpoints.follow_up import read_follow_up
from survcore.cohort.endpoints.for_each import ListedEndpoint, checked_listed
from survcore.cohort.inputs import Inputs
from survcore.cohort.quality.cautions import Caution
from survcore.cohort.records.first_records import Found
from survcore.errors import InputError, Problems
from survcore.study.atlas import Atlas
from survcore.study.schema import Study
from survcore.study.wording import examples

FITTED = "fitted"
TOO_FEW_CASES = "too_few_cases"
NOT_FITTED = "not_fitted"


@dataclass
class EndpointCohort:
    study: Study  # with this endpoint alone, and without the covariates that are constant in it
    cohort: Cohort | None  # if it can be fitted
    status: str
    note: str
    n: int
    cases: int
    flow: pd.DataFrame
    exclusions: pd.DataFrame
    cautions: list[Caution]


def endpoint_cohort(
    study: Study, name: str, listed: ListedEndpoint, table: SampleTable, stores: Mapping[str, Store], found: Found
) -> EndpointCohort:
    """Faulty data stop the analysis. A model that cannot be fitted on this endpoint's samples stops only that."""
    key = study.analyses[name].endpoint
    alone = listed.within(study, key)
    problems = Problems()
    with problems.collect(f"For {listed.name!r}"):
        builder = _CohortBuilder(Inputs(alone, name, table, stores, found))
    problems.raise_if_any()
    cohort = None
    status = FITTED
    note = ""
    cautions = list(builder.follow_up.cautions)
    try:
        cohort = builder.bare_cohort()
        if builder.constant:
            note = f"Not adjusted for {examples(builder.constant)}, which is constant here."
        cautions = list(builder.cautions(cohort))
    except InputError as error:
        if builder.identifiers.are_in(str(error)):  # a fault of the data, which no shared note may quote
            raise InputError(*(f"For {listed.name!r}: {problem}" for problem in error.problems)) from None
        status = NOT_FITTED
        note = " ".join(problem.partition(": ")[2] or problem for problem in error.problems)
    kept = builder.roster.kept
    least = study.endpoints[key].min_cases
    cases = int((builder.follow_up.frame["status"][kept] == study.endpoints[key].listed_cause).sum())
    if cases < least:
        cohort = None
        status = TOO_FEW_CASES
        note = f"Fewer than {least} cases."
    flow = builder.roster.flow()
    exclusions = builder.roster.exclusions()
    samples = int(kept.sum())
    return EndpointCohort(builder.inputs.study, cohort, status, note, samples, cases, flow, exclusions, cautions)


class _CohortBuilder(Builder):
    constant: tuple[str, ...] = ()
    describes_gaps = False

    def _screened(self, columns: pd.DataFrame) -> pd.DataFrame:
        """Without the constant covariates. No level needs screening, since only the atlas's own cohort shows any."""
        constant = [label for label in columns if label.startswith("adjust:") and _is_constant(columns[label])]
        if constant:
            self._leave_out(tuple(label.partition(":")[2] for label in constant))
        return columns.drop(columns=constant)

    def _leave_out(self, covariates: tuple[str, ...]) -> None:
        inputs = self.inputs
        atlas = self.analysis
        assert isinstance(atlas, Atlas)
        if atlas.interaction in covariates:
            raise InputError(f"{self.key}: {atlas.interaction!r} is constant here, so nothing can interact with it.")

        def others(names: list[str]) -> list[str]:
            return [name for name in names if name not in covariates]

        sets = {label: others(names) for label, names in atlas.sensitivity.adjust.items()}
        changes = {
            "adjust": others(atlas.adjust),
            "splines": {name: atlas.splines[name] for name in others(list(atlas.splines))},
            "sensitivity": atlas.sensitivity.model_copy(update={"adjust": sets}),
        }
        self.constant = covariates
        self.analysis = inputs.analysis = atlas.model_copy(update=changes)
        inputs.study = inputs.study.model_copy(update={"analyses": {inputs.name: self.analysis}})


def _is_constant(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return len(values.cat.categories) < 2
    return bool(values.min() == values.max())


def described_endpoints(inputs: Inputs) -> Iterator[str]:
    """For the summary of a check: how many endpoints have enough cases among the atlas's samples."""
    study = inputs.study
    key = inputs.analysis.endpoint
    table = inputs.table
    rows = inputs.passes.fillna(False).to_numpy(bool)
    imputed = [f"adjust:{name}" for name in inputs.analysis.imputed_covariates]
    required = inputs.columns.filter(regex="^(adjust|strata):").drop(columns=imputed, errors="ignore")
    complete = rows & required.notna().all(axis=1).to_numpy()
    for store in inputs.stores.values():
        complete &= store.samples.get_indexer(table.people) >= 0
    cases = {}
    unmatched = []
    problems = Problems()
    for listed in checked_listed(study, inputs.name, table):
        endpoint = listed.within(study, key).endpoints[key]
        with problems.collect(f"endpoints.{key}.for_each, in the row of {listed.name!r}"):
            follow_up = read_follow_up(table, endpoint, rows, inputs.found)
            status = follow_up.frame["status"][follow_up.usable & complete]
            cases[listed.name] = int((status == inputs.endpoint.listed_cause).sum())
        if not len(inputs.found[endpoint.searches[str(inputs.endpoint.listed_cause)]].sample):
            unmatched.append(listed.name)
        problems.raise_if_any()  # the same fault would be named for most of the others
    counts = np.array(list(cases.values()))
    least = inputs.endpoint.min_cases
    yield f"  endpoints {len(counts)}, with {counts.min()} to {counts.max()} cases"
    few = [name for name, count in cases.items() if count < least]
    if few:
        yield f"  note      {len(few)} have under {least} cases, so they are not fitted: {examples(few)}."
    if unmatched:
        yield f"  caution   No sample has a record of the codes of {examples(unmatched)}. Check them."
