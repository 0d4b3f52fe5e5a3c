"""The same genotypes in each format. The expected copies are those that PLINK 2.00a3.5 exports from the VCF."""

import numpy as np
import pytest

HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=X>
##contig=<ID=Y>
##FILTER=<ID=LowQual,Description="">
##INFO=<ID=DR2,Number=A,Type=Float,Description="">
##INFO=<ID=R2,Number=1,Type=Float,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT S1 S2 S3 S4
"""


@pytest.fixture
def vcf(matrix, save):
    return lambda *lines, **keys: matrix(save((HEADER + "\n".join(lines)).replace(" ", "\t"), "a.vcf"), **keys)


@pytest.mark.parametrize(
    ("chromosome", "calls", "copies"),
    [
        ("1", "GT:DS 0/0:0.05 1/1 ./.:1.4 ./.", [0.05, 2, 1.4, np.nan]),
        ("1", "GT:DS 0/1:. 1/1:. 0/0:. ./.:.", [1, 2, 0, np.nan]),
        ("1", "GT:DS 0/1 1/1 0/0 ./.", [1, 2, 0, np.nan]),
        ("X", "GT 1 0 0/1 .", [2, 0, 1, np.nan]),
        ("Y", "GT 1 0 1 .", [2, 0, 2, np.nan]),
        ("X", "GT:DS 1 1:0.95 .:0.6 0/1:0.9", [2, 1.9, 1.2, 0.9]),
    ],
)
def test_calls_and_dosages_are_read_as_plink_reads_them(vcf, chromosome, calls, copies):
    np.testing.assert_array_equal(vcf(f"{chromosome} 5 rs1 A G . . . {calls}").values["rs1"], copies)


def test_only_a_haploid_dosage_is_doubled_and_only_once(vcf):
    found = vcf("X 5 twice A G . . . GT:DS 1:1.9 0:0.2 0/1:1 1", "1 5 pair A G . . . GT:DS .:0.6 0/0:0 0/1:1 .")
    np.testing.assert_array_equal(found.values.T, [[1.9, 0.2, 1, 2], [0.6, 0, 1, np.nan]])
    assert "is not doubled" in vcf("X 5 rs1 A G . . . DS 1 0 2 1").notes


def test_placeholder_alleles_are_no_features(vcf):
    found = vcf(
        "1 5 rs1 A *,G,<NON_REF> . LowQual DR2=0.1,0.8,0 GT 1/2 2/2 0/1 0/3",
        "1 6 . A <NON_REF> . . . GT 0/0 0/0 0/0 0/0",
        "1 7 rs3 A <DEL>,<*> . PASS . GT:DS 0/1 0/0 1/1 0/0",
    )
    assert found.values.to_dict("list") == {"rs1:G": [1, 2, 0, 0], "rs3:<DEL>": [1, 0, 2, 0]}
    assert found.annotations.loc["rs1:G", "imputation_quality"] == "0.8"
    assert "4 ALT allele(s) such as *" in found.notes
    assert list(filter(None, found.blocks[0].left_out)) == ["Failed the VCF's FILTER (LowQual)"]


@pytest.mark.parametrize(
    ("info", "qualities"),
    [
        ("DR2=0.9,0.25", ["0.9", "0.25"]),
        ("R2=0.5", ["0.5"] * 2),
        ("RSQ=0.4", ["0.4"] * 2),
        ("DR2=.,1", ["", "1"]),
        ("INFO=0.7,1", ["0.7", "1"]),
    ],
)
def test_each_allele_keeps_its_imputation_quality(vcf, info, qualities):
    found = vcf(f"1 5 rs1 A G,T . . {info} GT:DS 0/1:0.9,0.1 1/2 2/2 0/0")
    assert found.annotations["imputation_quality"].fillna("").tolist() == qualities
    assert found.values.to_dict("list") == {"rs1:G": [0.9, 1, 0, 0], "rs1:T": [0.1, 1, 2, 0]}


def test_the_pedigree_of_a_raw_file_holds_no_variants(matrix):
    text = "FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_T(/C) 1:5:G:GA_G rs1_HET\n"
    found = matrix(text + "2 1 0 0 1 -9 0 1 2 0\n1 2 0 0 2 -9 1 NA 0 1\n", ["1", "2"])
    assert found.genotypes
    assert found.values.loc["1"].to_dict() == {"rs1_A": 0, "rs2_T(/C)": 1, "1:5:G:GA_G": 2, "rs1_HET": 0}
    assert found.annotations.fillna("").to_numpy().tolist() == [["A", ""], ["T", "C"], ["G", "GA"], ["", ""]]
    assert list(matrix("rs1_A,SEX,IID\n0,1,S1\n").values) == ["rs1_A"]
    assert not matrix("IID,vitamin_A\nS1,1.5\n").genotypes


@pytest.mark.parametrize("names", ["0_S_1\t0_S_2", "S_1_S_1\tS_2_S_2", "S_1\tS_2"])
def test_a_traw_file_counts_its_counted_allele(matrix, names):
    found = matrix(f"CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\t{names}\n1\trs1\t0\t10\tC\tT\t1.95\t0\n", ["S_1", "S_2"])
    assert found.genotypes
    assert found.values["rs1"].to_dict() == {"S_1": 1.95, "S_2": 0}
    expected = {"chromosome": "1", "position": 10, "effect_allele": "C", "other_allele": "T"}
    assert found.annotations.loc["rs1"].to_dict() == expected


@pytest.mark.parametrize("names", ["REF,ALT", "Other Allele,Effect Allele", "A2,A1"])
def test_a_table_of_dosages_may_name_its_alleles(matrix, names):
    found = matrix(f"ID,{names},S1\nrs1,C,T,1\n").annotations
    assert found.loc["rs1"].to_dict() == {"effect_allele": "T", "other_allele": "C"}
