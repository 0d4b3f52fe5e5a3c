"""The survcore command. Each subcommand imports what it needs, so that --help is instant."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from survcore.errors import InputError, exit_on_bad_input, printable
from survcore.significance import LEVEL

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

StudyFile = Annotated[Path, typer.Argument(help="The study file.", show_default=False)]
ResultsFolder = Annotated[Path, typer.Argument(help="A results folder, or an unpacked bundle.", show_default=False)]
InputsFolder = Annotated[Path | None, typer.Option(help="The folder with the data files, if they have moved.")]


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"survcore {version('survcore')}")
        raise typer.Exit


@app.callback()
def survcore(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=show_version)] = False,
) -> None:
    """Omics survival studies with competing risks, from one study file to a report."""


@app.command()
def run(
    study: StudyFile,
    flags: Annotated[list[str] | None, typer.Argument(metavar="-- FLAGS", help="Flags for Snakemake.")] = None,
    results: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("results"),
    cores: Annotated[int | None, typer.Option(min=1, help="How many cores to use.", show_default="all")] = None,
    profile: Annotated[str | None, typer.Option(help="laptop, slurm, or a Snakemake profile of your own.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run, and why.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show Snakemake's own messages.")] = False,
) -> None:
    """Run a study, redoing only what has changed."""
    from survcore.pipeline.command import run_study

    own_flags = ["--dry-run"] if dry_run else []
    run_study(study, results, cores, profile, [*own_flags, *(flags or [])], verbose=verbose)


@app.command()
def check(study: StudyFile) -> None:
    """Check a study against its data, without fitting."""
    from survcore.cohort.check import check_study
    from survcore.pipeline.demo import supply_demo_data
    from survcore.pipeline.settings import parse_or_list_all_problems
    from survcore.study.yaml_file import read_yaml

    supply_demo_data(study)
    say(check_study(parse_or_list_all_problems(read_yaml(study), study.parent)).split("\n"))


@app.command()
def init(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILES", help="The clinical table, then any assays and tables of repeated measurements."
        ),
    ] = None,
    samples: Annotated[list[Path] | None, typer.Option(help="A clinical table; repeat it for several.")] = None,
    markers: Annotated[
        list[Path] | None, typer.Option(help="Repeated measurements, if init took them for an assay.")
    ] = None,
    assay: Annotated[list[Path] | None, typer.Option(help="An assay; repeat it for several.")] = None,
    output: Annotated[Path, typer.Option(help="The study file to write.")] = Path("study.yaml"),
    demo: Annotated[bool, typer.Option("--demo", help="Write the demo study and its simulated data.")] = False,
    biobank: Annotated[bool, typer.Option("--biobank", help="Likewise, a simulated biobank's tables.")] = False,
    encoding: Annotated[str | None, typer.Option(help="The files' encoding, if it is not UTF-8.")] = None,
) -> None:
    """Write a study file from your tables, or the demo's."""
    from survcore.commands.init import write_biobank, write_demo, write_template

    files = files or []
    samples, assays = (samples, [*files, *(assay or [])]) if samples else (files[:1], [*files[1:], *(assay or [])])
    if demo + biobank + bool(samples or assays or markers) > 1:
        raise InputError("--demo brings its own data, as does --biobank. Give one of them, or the files.")
    if demo or biobank:
        (write_demo if demo else write_biobank)(output)
        print(f"Wrote {output} and its data. Next: survcore run {shlex.quote(str(output))}")
    elif samples:
        write_template(output, samples, assays, markers or [], encoding)
        print(f"Wrote {output}. Complete its lines marked TODO, then: survcore check {shlex.quote(str(output))}")
    else:
        raise InputError("Name your files, as in: survcore init clinical.tsv expression.tsv. Or try --demo.")


@app.command()
def verify(
    results: ResultsFolder,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also compute the study again, and compare.")] = False,
    inputs: InputsFolder = None,
    no_inputs: Annotated[bool, typer.Option("--no-inputs", help="Check the results alone.")] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores for the rerun.", show_default="all")] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder in which to keep the rerun's results.")] = None,
) -> None:
    """Check results and inputs against the manifest.

    Names each file that differs.
    """
    from survcore.audit.results import FinishedRun
    from survcore.audit.verify import verify

    if no_inputs and (rerun or inputs):
        raise InputError("--no-inputs cannot go with --rerun or --inputs. Leave one out.")
    if (cores or keep) and not rerun:
        raise InputError("--cores and --keep are for --rerun. Add it, or leave them out.")
    opened = FinishedRun.open(results)
    found = verify(opened, inputs, with_inputs=not no_inputs)
    say([*found.problems, *found.remarks])
    count = len(found.problems)
    if rerun:
        from survcore.audit.rerun import rerun as compute_again

        found = compute_again(opened, inputs, cores, keep)
        say([*found.problems, *found.remarks])
        count += len(found.problems)
    say([f"Not verified: {count} problem{'s' if count > 1 else ''}." if count else "Verified."])
    raise typer.Exit(bool(count))


@app.command()
def diff(
    first: ResultsFolder,
    second: ResultsFolder,
    level: Annotated[float, typer.Option(help="The level of significance: q for features, else p.")] = LEVEL,
    output: Annotated[Path | None, typer.Option(help="A new TSV file for every change of significance.")] = None,
) -> None:
    """Say what changed between two runs.

    Lists inputs, settings and software, and the findings that gained or lost significance.
    """
    from survcore.audit.diff import diff
    from survcore.audit.results import FinishedRun

    found = diff(FinishedRun.open(first), FinishedRun.open(second), level)
    if output:
        found.write(output)
    say(found.lines())


@app.command()
def bundle(
    results: ResultsFolder,
    output: Annotated[Path | None, typer.Option(help="The archive to write.", show_default="RESULTS.zip")] = None,
    with_samples: Annotated[bool, typer.Option("--with-samples", help="Add the tables about single samples.")] = False,
    with_inputs: Annotated[bool, typer.Option("--with-inputs", help="Add the data files themselves.")] = False,
    inputs: InputsFolder = None,
    licence: Annotated[str | None, typer.Option("--licence", "--license", help="Its address, or its words.")] = None,
    author: Annotated[list[str] | None, typer.Option(help="An author's name; repeat it for several.")] = None,
) -> None:
    """Write an archive from which a stranger can rerun the study.

    It is an RO-Crate, and holds no sample's data unless asked.
    """
    from survcore.audit.bundle import write_bundle
    from survcore.audit.results import FinishedRun

    if inputs and not with_inputs:
        raise InputError("--inputs is for --with-inputs. Add it, or leave --inputs out.")
    opened = FinishedRun.open(results)
    archive = output or Path(f"{opened.folder.resolve().name}.zip")
    say(
        write_bundle(
            opened,
            archive,
            with_samples=with_samples,
            with_inputs=with_inputs,
            inputs=inputs,
            licence=licence,
            authors=author or (),
        )
    )


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="The model.json of a risk analysis.", show_default=False)],
    samples: Annotated[
        Path, typer.Argument(help="Their clinical table, or a YAML of their files.", show_default=False)
    ],
    assay: Annotated[list[str] | None, typer.Option(metavar="NAME=FILE", help="An assay of the model.")] = None,
    horizon: Annotated[list[float] | None, typer.Option(help="A time.", show_default="the study's")] = None,
    id_column: Annotated[str | None, typer.Option("--id", help="The ID column.", show_default="the study's")] = None,
    output: Annotated[Path, typer.Option(help="The new TSV file to write.")] = Path("predictions.tsv"),
    predictors: Annotated[
        list[str] | None, typer.Option(help="Apply this model, such as clinical.", show_default="all")
    ] = None,
) -> None:
    """Apply a saved risk model to new samples."""
    from survcore.commands.predict import write_predictions

    say(write_predictions(model, samples, assay or [], horizon or [], id_column, output, predictors or []))


@app.command()
def replicate(
    scans: Annotated[
        list[Path], typer.Argument(metavar="DISCOVERY OTHER...", help="Scans' folders, such as results/expression.")
    ],
    output: Annotated[Path, typer.Option(help="The new folder to write.")] = Path("replication"),
) -> None:
    """Combine the scans of independent cohorts."""
    from survcore.commands.replicate import write_replication

    say(write_replication(scans, output))


@app.command()
def export(
    scan: Annotated[Path, typer.Argument(help="The folder of a scan of genotypes, such as results/gwas.")],
    genome: Annotated[str, typer.Option(help="The assembly of the variants' positions, such as GRCh38.")],
    model: Annotated[str | None, typer.Option(help="By default, the scan's first.")] = None,
    cause: Annotated[str | None, typer.Option(help="By default, the cause of interest.")] = None,
    endpoint: Annotated[str | None, typer.Option(help="Which one, if the scan has many.")] = None,
    output: Annotated[Path, typer.Option(help="The new file to write.")] = Path("gwas.tsv.gz"),
) -> None:
    """Write a scan of genotypes in GWAS-SSF, the GWAS Catalog's format."""
    from survcore.commands.export import write_gwas_ssf

    say(write_gwas_ssf(scan, genome, {"model": model, "cause": cause, "endpoint": endpoint}, output))


@app.command()
def feature(
    scan: Annotated[Path, typer.Argument(help="A scan's folder, such as results/expression.", show_default=False)],
    name: Annotated[str, typer.Argument(help="The feature's name or symbol.", show_default=False)],
    endpoint: Annotated[str | None, typer.Option(help="Which one, if the scan has many.")] = None,
    output: Annotated[Path | None, typer.Option(help="The new folder to write.", show_default="NAME")] = None,
) -> None:
    """Draw any feature of a finished scan, as the report draws the leading ones."""
    from survcore.commands.feature import write_feature

    say(write_feature(scan, name, endpoint, output))


def main() -> None:
    with exit_on_bad_input():
        app()
