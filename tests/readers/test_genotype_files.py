"""PLINK 2 and BGEN, and reading any format's variants out of turn."""

from pathlib import Path

import bgen
import numpy as np
import pgenlib
import pyarrow as pa
import pytest

from survcore.errors import InputError
from survcore.readers import source_files
from survcore.readers.formats import format_of
from survcore.readers.genotypes.file import with_gaps
from survcore.study.sharing import file_role
from survcore.study.sources import MatrixSource
from tests.genotype_files import write

SAMPLES = [f"S{number}" for number in range(31)]
NAN = np.nan


@pytest.fixture
def copies():
    return np.random.default_rng(1).choice([0, 1, 2, NAN], (25, len(SAMPLES)))


@pytest.mark.parametrize("name", ["a.bed", "a.pgen", "a.bgen", "a.vcf", "a.vcf.gz"])
def test_any_variants_of_any_samples_are_found(tmp_path, matrix, copies, name):
    path = write(tmp_path / name, copies, SAMPLES)
    whole = matrix(path)
    np.testing.assert_array_equal(whole.values.T, copies)
    assert whole.annotations.loc["rs13"].tolist()[:4] == ["1", 400, "G", "A"]

    places = next(format_of(MatrixSource(path=path)).listing(100, True)).places
    rows, columns = [24, 3, 4, 5, 0, 0, 17], np.array([1, 2, 9, 30])
    with format_of(MatrixSource(path=path)).opened(columns) as read:
        np.testing.assert_array_equal(with_gaps(read(places[rows])), copies[np.ix_(rows, columns)])


@pytest.mark.parametrize("name", ["a.bed", "a.pgen", "a.bgen", "a.vcf.gz"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, matrix, copies, name):
    path = write(tmp_path / name, copies, SAMPLES)
    path.write_bytes(path.read_bytes()[:-11])
    with pytest.raises(InputError, match=name):
        matrix(path)


def test_a_vcf_that_cannot_be_sought_is_read_in_turn(tmp_path, matrix, save, copies):
    packed = pa.compress(write(tmp_path / "a.vcf", copies, SAMPLES).read_bytes(), "zstd", asbytes=True)
    np.testing.assert_array_equal(matrix(save(packed, "a.vcf.zst")).values.T, copies)


def test_each_alt_allele_of_a_pgen_is_a_feature(tmp_path, matrix, save):
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 3, 2, allele_ct_limit=3) as file:
        file.append_alleles(np.array([0, 1, 2, 2, 1, 2], np.int32), allele_ct=3)
        file.append_alleles(np.array([0, 1, 1, 1, -9, -9], np.int32), allele_ct=3)
    save("#FID IID\nf S1\nf S2\nf S3\n", "a.psam")
    text = "#CHROM\tPOS\tID\tREF\tALT\tFILTER\tINFO\n1\t5\trs1\tA\tC,T\t.\tAF=1;R2=0.5\n1\t6\t.\tA\tC,G\tLow\tER2=1\n"
    save(pa.compress(text.encode(), "zstd", asbytes=True), "a.pvar.zst")
    found = matrix(tmp_path / "a.pgen")
    assert list(found.values) == ["rs1:C", "rs1:T", "1:6:A:C", "1:6:A:G"]
    np.testing.assert_array_equal(found.values.T, [[1, 0, 1], [0, 2, 1], [1, 2, NAN], [0, 0, NAN]])
    assert found.annotations["imputation_quality"].fillna("").tolist() == ["0.5", "0.5", "", ""]
    assert [bool(reason) for reason in found.blocks[0].left_out] == [False, False, True, True]
    assert len(source_files(MatrixSource(path=tmp_path / "a*"))) == 3


def test_a_pvar_must_list_the_variants_of_its_pgen(tmp_path, matrix, copies):
    pvar = write(tmp_path / "a.pgen", copies, SAMPLES).with_suffix(".pvar")
    pvar.write_text("".join(pvar.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match=r"a\.pgen"):
        matrix(tmp_path / "a.pgen")


def test_a_bgen_counts_haploids_twice_and_each_further_allele(tmp_path, matrix, save):
    ploidy = np.array([1, 2], np.uint8)
    with bgen.BgenWriter(tmp_path / "a.bgen", 2) as file:
        file.add_variant("v", "rs1", "X", 1, ["A", "G"], np.array([[0.2, 0.8, NAN], [0, 0.4, 0.6]]), ploidy)
        pairs = [[0, 0.2, 0.8, NAN, NAN, NAN], [0, 0.2, 0, 0, 0.4, 0.4]]
        file.add_variant("v", "rs2", "X", 2, ["A", "C", "T"], np.array(pairs), ploidy)
        haplotypes = [[0, 0.2, 0.8, NAN, NAN, NAN], [0, 0.2, 0.8, 0.6, 0.4, 0]]
        file.add_variant("v3", ".", "X", 3, ["A", "C", "T"], np.array(haplotypes), ploidy, phased=True)
    with pytest.raises(InputError, match=r"Put a\.sample beside it"):
        matrix(tmp_path / "a.bgen")
    save("ID_1 ID_2 missing\n0 0 0\nf S1 0\nf S2 0\n", "a_s2.sample")
    found = matrix(tmp_path / "a.bgen").values
    assert list(found) == ["rs1", "rs2:C", "rs2:T", "v3:C", "v3:T"]
    np.testing.assert_allclose(found.loc[["S1", "S2"]], [[1.6, 0.4, 1.6, 0.4, 1.6], [1.6, 0.6, 1.2, 0.6, 0.8]], 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [("ID\n0\nS1\n", "lists 1 samples"), ("ID\nS1\nS2\n", "second line"), ("ID\n0\nS2\nS1\n", "another order")],
)
def test_a_sample_file_must_be_that_of_its_bgen(tmp_path, matrix, save, text, message):
    save(text, "a.sample")
    with pytest.raises(InputError, match=message):
        matrix(write(tmp_path / "a.bgen", np.array([[0.0, 1]]), ["S1", "S2"]))


def test_files_that_go_together_keep_together_under_a_bundles_names():
    roles = {Path("c1.pgen"): "assays.a/1", Path("c1.bgen"): "assays.b/1"}
    shown = [file_role(Path(name), roles) for name in ("c1.pvar.zst", "c1.psam", "c1_s487253.sample")]
    assert shown == ["assays.a/1.pvar.zst", "assays.a/1.psam", "assays.b/1.sample"]
