"""The rules of a secure environment for what may leave it."""

from pydantic import Field

from survcore.study.section import StudySection


class Disclosure(StudySection):
    """The rules of a secure environment for what may leave it."""

    min_count: int = Field(default=5, ge=2, le=1000)
    """No smaller count of people or events can be read from the report, its files or a default bundle."""

    @property
    def statement(self) -> str:
        least = self.min_count
        return (
            f"For disclosure, every count of people or events is rounded up to a multiple of {least}, so {least} "
            f"stands for 1 to {least} and totals may not add up. Descriptive numbers have two significant digits. "
            f"Curves are shown at round times, and only where each step has at least {least} events or none. "
            "Estimates from fewer, plots of residuals, and the numbers in remarks are withheld."
        )
