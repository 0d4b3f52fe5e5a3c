"""`init` on assays as they are delivered."""

from uuid import UUID

from tests.cohort.test_template import completed, written

COUNTS = "gene_id\tunstranded\ttpm\ng1\t{}\t1.5\ng2\t7\t2.5\n"


def test_files_that_a_shell_listed_become_one_pattern(bench):
    (bench.folder / "star").mkdir()
    for count, sample in enumerate("abcdef"):
        (bench.folder / f"star/{sample}.tsv").write_text(COUNTS.format(count))
    bench.assay("protein", y=range(6))
    path = written(bench, ["samples.csv"], [*(f"star/{sample}.tsv" for sample in "abcdef"), "rna.csv", "protein.csv"])
    summary = completed(path)
    assert 'path: "star/*.tsv"' in path.read_text()
    assert all(f"Assay {name} features, 6 matched" in summary for name in ("star: 2", "rna: 1", "protein: 1"))


def test_the_gdcs_sample_sheet_names_its_files(bench):
    names = [f"{UUID(int=number * 7**40)}.counts.tsv" for number in range(1, 8)]
    for count, name in enumerate(names):
        (bench.folder / f"gdc/{count}").mkdir(parents=True)
        (bench.folder / f"gdc/{count}/{name}").write_text(COUNTS.format(count))
    columns = {"File Name": names, "Case ID": "abcdefa", "Tissue Type": ["Tumor"] * 6 + ["Normal"]}
    bench.write("gdc_sample_sheet.2025.tsv", **columns)
    assert "2 features, 6 matched" in completed(written(bench, ["samples.csv"], ["gdc/*/*.tsv"]))


def test_a_mutation_list_asks_who_was_sequenced(bench):
    bench.write("m.csv", Hugo_Symbol=["TP53"] * 3, Tumor_Sample_Barcode="abd")
    assert "profiled:  # TODO" in written(bench, ["samples.csv"], ["m.csv"]).read_text()
