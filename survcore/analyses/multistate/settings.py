"""The keys of `kind: multistate`."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from pydantic import Field

from survcore.study.endpoints import Endpoint
from survcore.study.section import Many, Text, repeats
from survcore.study.terms import Terms
from survcore.study.wording import examples, suggestion

START = "start"


class Multistate(Terms):
    """The [course](course.md#multi-state-models) through several states. It takes no `cause`."""

    has_cause = False
    takes_varying = True
    imputes = ("single", "multiple")
    published_keys = frozenset({"transitions"})
    design_checks = (*Terms.design_checks, "survcore.analyses.multistate.profiles:check_profiles")

    kind: Literal["multistate"]
    """The kind of analysis."""
    models: Many[Literal["cause_specific"]] = Field(["cause_specific"], min_length=1)  # type: ignore[assignment]
    """Each transition has a Cox model."""
    transitions: dict[Text, Many[Text]] = Field(min_length=1, max_length=20)
    """Each state that can be left, with those that it leads to. The first is `start`, and the others are the causes of
    the endpoint's `first_of`."""
    profiles: dict[Text, dict[Text, Text]] = Field({}, max_length=12)
    """Patients to predict the states of, by name, each with a value for every term and stratum."""

    @property
    def followed_transitions(self) -> dict[str, list[str]]:
        return {state: destinations for state, destinations in self.transitions.items() if destinations}

    def endpoint_conflicts(self, endpoint: Endpoint) -> Iterator[str]:
        if not endpoint.first_of:
            yield "endpoint: needs `first_of`, which gives each state its own time."
            return
        causes = endpoint.cause_names
        reached = [state for destinations in self.transitions.values() for state in destinations]
        named = dict.fromkeys([*(state for state in self.transitions if state != START), *reached])
        unknown = [state for state in named if state not in causes]
        unreached = [cause for cause in causes if cause not in reached]
        if START in causes:
            yield f"endpoint: {START!r} is the name of the first state. Give its cause another."
        elif unknown:
            yield f"transitions: {unknown[0]!r} is not a cause of the endpoint. {suggestion(unknown[0], causes)}"
        elif unreached:
            yield f"transitions: none leads to {examples(unreached)}. Add one, or take it out of the endpoint."
        else:
            for state, destinations in self.followed_transitions.items():
                if not endpoint.has_last_visit(destinations):
                    yield f"transitions.{state}: nothing says how long a sample stayed. Give the endpoint a `time`."

    def varying_conflicts(self, varying: list[str]) -> Iterator[str]:
        yield from super().varying_conflicts(varying)
        if varying and self.profiles:
            yield (
                f"profiles: {varying[0]!r} varies in time, so probabilities from the start would need its future. "
                "Remove them, or make it a state."
            )

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        yield from self.profile_conflicts(self.profiles)
        if self.cause:
            yield "cause: a multi-state model describes every state. Remove it."
        if self.profiles and (self.principal_components or not (self.terms or self.strata)):
            yield "profiles: they need terms or strata, and cannot give principal components. Remove them."
        if not self.transitions.get(START):
            yield f"transitions: say where the first state leads, as in {START}: [relapse, death]."
        for state, destinations in self.transitions.items():
            twice = repeats(destinations)
            if twice:
                yield f"transitions.{state}: {examples(twice)} stands twice."
        try:
            TopologicalSorter(self.transitions).prepare()
        except CycleError as error:
            cycle = " → ".join(reversed(error.args[1]))
            yield f"transitions: {cycle} is a cycle. Give each return a state of its own, such as a second remission."
