"""The patients whose course is predicted."""

from survcore.analyses.multistate.settings import Multistate
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.cohort.risk import read_profiles
from survcore.errors import Problems


def check_profiles(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    assert isinstance(inputs.analysis, Multistate)
    if cohort.outcome.withheld:  # so is every state's probability
        problems.add(f"{inputs.key}: {cohort.outcome.withheld}")
    with problems.collect(inputs.key):
        read_profiles(inputs.analysis.profiles, cohort)
