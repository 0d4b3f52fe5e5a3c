"""Files as they are downloaded, against facts recorded with them."""

from pathlib import Path

import numpy as np
import pytest

FILES = Path(__file__).parents[3] / "shared" / "data" / "formats"
pytestmark = pytest.mark.skipif(not FILES.is_dir(), reason="the public files are not beside the checkout")

FIREHOSE, LET7 = "firehose_kirc/*.txt", ("TCGA-A3-3307-01A-01T-0860-13", "hsa-let-7a-1")
CELL = "AAAGCCTGGCTAAC-1"
# The file, its keys, samples × features, missing cells, and some values.
MATRICES = [
    (
        "cbioportal_brca/data_expression_median.txt",
        {},
        (526, 6),
        0,
        {("TCGA-A1-A0SD-01", "CREB3L1"): 1.4345, ("TCGA-E2-A1BD-01", "ERCC5"): 1.32325},
    ),
    ("cbioportal_kirc/data_rppa*", {}, (455, 104), 933, {("TCGA-A3-3322-01", "YWHAE|14-3-3_epsilon"): -0.3679}),
    ("featurecounts/*.txt", {}, (6, 792), 0, {("HBR_1", "ERCC-00002"): 17764, ("UHR_3", "ERCC-00002"): 15834}),
    (FIREHOSE, {"measure": "read_count"}, (267, 80), 0, {LET7: 5056}),
    (FIREHOSE, {"measure": "reads_per_million_miRNA_mapped"}, (267, 80), 0, {LET7: 3938.035142}),
    ("gct/all_aml_train.gct", {}, (38, 1000), 0, {("ALL_23953_B-cell", "AFFX-BioB-3_at"): 265}),
    ("gct/test_p100.gct", {}, (96, 96), 1, {("PM7-27493-001A01-3", "10011_DYRK_Y321_IYQY[+80]IQSR"): 0.918157}),
    ("geo*/*.gz", {}, (43, 1000), 0, {("GSM362947", "1007_s_at"): 6.471, ("GSM363451", "201472_at"): 7.861}),
    ("h5ad/*.h5ad", {}, (100, 200), 0, {(CELL, "HES4"): -0.326, (CELL, "PARK7"): -0.301}),
    ("h5ad/*.h5ad", {"measure": "raw"}, (100, 200), 0, {(CELL, "HES4"): 0, (CELL, "PARK7"): 1.591}),
    ("olink_npx/*.csv", {"qc_warnings": "drop"}, (4, 737), 151, {("S01", "OID20049"): -5.8263}),
    ("olink_npx/*.csv", {}, (4, 737), 0, {("S02", "OID20049"): -5.9158}),
    ("olink_npx/*.parquet", {}, (1, 1), 0, {("Sample_1", "OID42741"): 0}),
    ("plink_gwasurvivr/*.bed", {}, (100, 3), 243, {("SAMP3", "rs34919020"): 1, ("SAMP4", "rs34919020"): 2}),
    ("plink_spacox/*.bed", {}, (1000, 1000), 0, {("f1_3", "rs4"): 0, ("f1_5", "rs4"): 2}),
    ("r_write*/*.txt", {}, (206, 247), 0, {("TCGA-B8-5552-11A", "ABCA13"): 1236, ("TCGA-B0-4824-01A", "ZNF114"): 35}),
    ("vcf_dosage/michigan*.gz", {}, (100, 3), 0, {("SAMP1", "rs34919020"): 0.7, ("SAMP2", "rs34919020"): 0.25}),
    ("vcf_dosage/sanger*.gz", {}, (100, 3), 0, {("SAMP1", "rs34919020"): 0.7, ("SAMP2", "rs34919020"): 0.25}),
    ("xena_kirc/miRNA*", {}, (311, 400), 83234, {("TCGA-CZ-4863-01", "MIMAT0019868"): 1.0552}),
]
# The file, its keys, rows and columns, a number found by ID, and the counts of one column's values.
TABLES = [
    (
        "cbioportal_brca/data_clinical_patients.txt",
        {},
        (841, 5),
        ("PATIENT_ID", "TCGA-A1-A0SK", "OS_MONTHS", 31.77),
        ("OS_STATUS", {"0:LIVING": 721, "1:DECEASED": 87}),
    ),
    ("cbioportal_brca/data_clinical_samples.txt", {}, (845, 3), None, None),
    (
        "cbioportal_kirc/data_clinical_patient.txt",
        {},
        (512, 38),
        ("PATIENT_ID", "TCGA-3Z-A93Z", "OS_MONTHS", 12.65739554),
        ("OS_STATUS", {"0:LIVING": 342, "1:DECEASED": 170}),
    ),
    ("cbioportal_kirc/data_clinical_sample.txt", {}, (512, 19), None, None),
    ("plink_gwasurvivr/*.txt", {}, (100, 8), ("ID_2", "SAMP2", "time", 7.61), ("event", {"1": 42, "0": 58})),
    ("vcf_dosage/*.txt", {}, (100, 8), ("ID_2", "SAMP2", "time", 7.61), ("event", {"1": 42, "0": 58})),
    (
        "tcga_cdr/*.xlsx",
        {},
        (941, 34),
        ("bcr_patient_barcode", "TCGA-KL-8323", "OS.time", 1158),
        ("type", {"KIRC": 537, "KIRP": 291, "KICH": 113}),
    ),
    ("tcga_cdr/*.xlsx", {"sheet": "ExtraEndpoints"}, (941, 19), None, ("DSS_cr", {"0": 707, "1": 148, "2": 70})),
    ("xena*/KIRC*", {}, (945, 121), ("sampleID", "TCGA-3Z-A93Z-01", "OS.time", 385), ("OS", {"0": 603, "1": 340})),
]


def file(pattern):
    (path,) = FILES.glob(pattern)
    return path


@pytest.mark.parametrize(("pattern", "keys", "shape", "missing", "cells"), MATRICES)
def test_matrices(matrix, pattern, keys, shape, missing, cells):
    values = matrix(file(pattern), [sample for sample, _ in cells], **keys).values
    assert values.shape == shape
    assert values.isna().to_numpy().sum() == missing
    assert {place: values.loc[place] for place in cells} == pytest.approx(cells, abs=5e-7)


@pytest.mark.parametrize(("pattern", "keys", "shape", "number", "counts"), TABLES)
def test_tables(table, pattern, keys, shape, number, counts):
    found = table(file(pattern), **keys)
    assert (len(found), len(found.columns)) == shape
    if number:
        ids, sample, column, value = number
        assert found.numbers(column)[found.ids(ids) == sample].tolist() == [value]
    if counts:
        assert found.text(counts[0]).value_counts().to_dict() == counts[1]


def test_genotype_totals(matrix):
    assert matrix(file("plink_gwasurvivr/*.bed")).values.sum().tolist() == [42, 12, 12]
    assert matrix(file("plink_spacox/*.bed")).values.sum()[["rs4", "rs38", "rs39"]].tolist() == [819, 855, 276]
    np.testing.assert_allclose(matrix(file("vcf_dosage/michigan*.gz")).values.mean(), [0.6855, 1.0045, 1.022])


def test_annotations_and_traits(matrix, table):
    counts = matrix(file("featurecounts/*.txt"))
    assert counts.annotations.loc["ERCC-00002", "Length"] == "1061"
    assert (counts.values.sum() == 0).sum() == 253
    assert matrix(file("olink_npx/*.csv")).annotations["symbol"].nunique() == 734
    assert table(file("h5ad/*.h5ad")).text("bulk_labels")[0] == "CD14+ Monocyte"
    assert table(file("geo*/*.gz")).text("tissue").value_counts().tolist()[:2] == [22, 19]
