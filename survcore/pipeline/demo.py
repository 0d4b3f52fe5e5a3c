"""The demo: a study file, and data that are simulated on first use."""

from pathlib import Path

from survcore.pipeline import ROOT
from survcore.results.files import atomic

DEMO_STUDY = ROOT / "config" / "config.yaml"
DEMO_DATA = ("demo/samples.tsv", "demo/expression.tsv", "demo/visits.tsv")


def supply_demo_data(study_file: Path) -> None:
    """Simulate the data of the checkout's demo, if that is the study and they are absent."""
    if study_file.resolve() == DEMO_STUDY and not all((DEMO_STUDY.parent / name).exists() for name in DEMO_DATA):
        write_demo_data(DEMO_STUDY.parent)


def write_demo_data(folder: Path) -> None:
    from survcore.simulation import simulate

    study = simulate()
    tables = study.samples, study.features.T.rename_axis("gene"), study.visits.set_index("sample")
    for name, table in zip(DEMO_DATA, tables, strict=True):
        if not (folder / name).exists():
            with atomic(folder / name) as partial:
                table.to_csv(partial, sep="\t", float_format="%.6g")
