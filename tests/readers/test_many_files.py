"""A pattern or a list of files must read like the one file that holds them all."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from survcore.errors import InputError
from survcore.readers import source_files
from survcore.study.sources import MatrixSource

COUNTS = pd.DataFrame(
    np.random.default_rng(2).poisson(50, (4, 60)), ["S1", "S2", "S3", "S10"], [f"g{i}" for i in range(60)], float
)


def lines(row, pattern):
    return "".join(pattern.format(gene=gene, n=int(count)) + "\n" for gene, count in row.items())


TOOLS = {
    "htseq": ("{}.htseq.counts.gz", lambda row: lines(row, "{gene}\t{n}") + "__no_feature\t9\n"),
    "htseq with names": ("{}_counts.txt", lambda row: lines(row, "{gene}\tA{gene}\t{n}") + "__ambiguous\t\t9\n"),
    "star": ("{}ReadsPerGene.out.tab", lambda row: "N_unmapped\t5\t5\t5\n" + lines(row, "{gene}\t{n}\t1\t2")),
    "gdc": (
        "{}/aliquot.star_gene_counts.tsv",
        lambda row: (
            "# gene-model: v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\ttpm_unstranded\n"
            "N_unmapped\t\t\t5\t5\t\n" + lines(row, "{gene}\tA\tlncRNA\t{n}\t1\t0.5")
        ),
    ),
    "salmon": (
        "{}/salmon/quant.sf",
        lambda row: "Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + lines(row, "{gene}\t900\t700.5\t1.25\t{n}.000"),
    ),
    "featurecounts": (
        "run7_{}_fc.txt",
        lambda row: (
            f"# Program:featureCounts; {row.name}\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t/x/{row.name}.bam\n"
            + lines(row, "{gene}\t1\t5\t9\t+\t5\t{n}")
        ),
    ),
    "named column": ("{}.csv", lambda row: f'"","{row.name}"\n' + lines(row, '"{gene}",{n}')),
}


@pytest.fixture
def put(tmp_path):
    def put(name, text):
        path = tmp_path / "a [copy]" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    put.folder = tmp_path / "a [copy]"
    return put


def write_samples(put, tool="htseq", **changed):
    name, text = TOOLS[tool]
    for sample, row in COUNTS.iterrows():
        put(name.format(sample), text(changed.get(sample, row)))
    return put.folder / name.format("*")


@pytest.mark.parametrize("tool", TOOLS)
def test_a_file_for_each_sample(matrix, put, small_blocks, tool):
    pattern = write_samples(put, tool, S2=COUNTS.loc["S2"][::-1])
    found = matrix(pattern)
    assert_frame_equal(found.values, COUNTS)
    assert "S1" not in found.notes
    assert len(source_files(MatrixSource(path=pattern))) == 4


def test_the_column_of_values_can_be_chosen_and_is_never_guessed(matrix, put):
    assert (matrix(write_samples(put, "star"), value_column="stranded_second").values == 2).all(axis=None)
    put("S1.tsv", "gene\tbefore\tafter\ng\t1\t2\n")
    with pytest.raises(InputError, match="Set `value_column` to one of 'before', 'after'"):
        matrix(put.folder / "*.tsv")


def test_columns_are_found_by_name_in_each_file(matrix, put):
    put("S1.tsv", "Name\tTPM\tNumReads\ng\t1\t20\n")
    put("S2.tsv", "Name\tNumReads\tTPM\ng\t30\t1\n")
    assert matrix(put.folder / "*.tsv").values["g"].tolist() == [20, 30]


def test_a_count_that_equals_a_numbered_sample_is_no_header(matrix, put):
    put("7.txt", "g1\t7\ng2\t8\n")
    put("8.txt", "gene\t8\ng1\t1\ng2\t2\n")
    assert matrix(put.folder / "*.txt", ["7", "8"]).values.to_dict("list") == {"g1": [7, 1], "g2": [8, 2]}


def test_differing_features_are_named(matrix, put, small_blocks):
    pattern = write_samples(put, S1=COUNTS.loc["S1"][:-2], S3=COUNTS.loc["S3"].rename({"g5": "new"}))
    with pytest.raises(
        InputError, match=r"S1.htseq.* lacks 2 \('g58', 'g59'\).*S3.* lacks 1 \('g5'\) and adds 1 \('new"
    ):
        matrix(pattern)
    kept = matrix(pattern, differing_features="keep").values
    assert kept.isna().sum().loc[lambda gaps: gaps > 0].to_dict() == {"g5": 1, "g58": 1, "g59": 1, "new": 3}
    assert_frame_equal(kept[COUNTS.columns].fillna(COUNTS), COUNTS)
    blocks = matrix(pattern, differing_features="drop").blocks
    left_out = {name for found in blocks for name, why in zip(found.features, found.left_out, strict=True) if why}
    assert left_out == {"g5", "g58", "g59", "new"}


def test_a_fault_names_its_file_and_line(matrix, put):
    pattern = write_samples(put, "salmon")
    path = put.folder / "S3/salmon/quant.sf"
    path.write_text(path.read_text().replace("g1\t900\t700.5\t1.25\t", "g1\t900\t700.5\t1.25\tx"))
    with pytest.raises(InputError, match=r"S3/salmon/.*quant.sf, line 3, column 'NumReads'"):
        matrix(pattern)


def test_files_that_name_no_sample_say_so(matrix, put):
    with pytest.raises(InputError, match=r"its name must give the ID; they are 'S1"):
        matrix(write_samples(put), ["P1", "P2"])
    with pytest.raises(InputError, match="No file matches"):
        matrix(put.folder / "*.none")


@pytest.mark.parametrize(("plates", "panels"), [(1, 3), (3, 1), (2, 2)])
def test_parts_of_the_features_and_of_the_samples(matrix, put, small_blocks, frame, plates, panels):
    for plate, samples in enumerate(np.array_split(frame.index, plates)):
        for panel, features in enumerate(np.array_split(frame.columns, panels)):
            part = frame.loc[samples, features].sample(frac=1, random_state=panel)
            turned = part.T.assign(symbol="A").rename_axis("id") if panel % 2 else part.rename_axis("id")
            put(f"plate{plate}_panel{panel}.csv", turned.to_csv())
    assert_frame_equal(matrix(put.folder / "plate*.csv").values.loc[frame.index], frame)


def vcf(samples, *rows):
    head = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    names = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples])
    return head + names + "\n" + "".join("1\t5\t" + row.replace(" ", "\t") + "\n" for row in rows)


def test_a_file_for_each_chromosome_in_its_own_order_of_samples(matrix, put):
    later = put("chr10.vcf", vcf(["S2", "S3"], "rs10 A G . . . GT 1/1 0/1"))
    earlier = put("chr2.vcf", vcf(["S1", "S2"], "rs2 C T . . . GT 0/1 0/0"))
    put("chr2.vcf.tbi", "an index")
    found = matrix(put.folder / "chr*")
    expected = pd.DataFrame({"rs2": [1, 0, np.nan], "rs10": [np.nan, 2, 1]}, ["S1", "S2", "S3"])
    assert_frame_equal(found.values, expected)
    assert found.genotypes and found.annotations["effect_allele"].tolist() == ["T", "G"]
    assert list(matrix([later, earlier]).values) == ["rs10", "rs2"]


def test_files_of_other_samples_must_count_the_same_allele(matrix, put):
    put("a.vcf", vcf(["S1"], "rs1 A G . . . GT 1/1"))
    put("b.vcf", vcf(["S2"], "rs1 G A . . . GT 1/1"))
    with pytest.raises(InputError, match=r"b\.vcf has other alleles for 'rs1'"):
        matrix(put.folder / "*.vcf")


def test_plink_files_that_go_together_are_one_part(matrix, put):
    for number, code in ((1, 0b0011), (2, 0b1110)):
        put(f"chr{number}.bim", f"{number} rs{number} 0 5 A C\n")
        put(f"chr{number}.fam", "f S1 0 0 1 -9\nf S2 0 0 1 -9\n").with_suffix(".bed").write_bytes(
            bytes([108, 27, 1, code])
        )
    for pattern in ("chr*.bed", "chr*"):
        assert matrix(put.folder / pattern).values.to_dict("list") == {"rs1": [0, 2], "rs2": [1, 0]}
        assert len(source_files(MatrixSource(path=put.folder / pattern))) == 6


@pytest.mark.parametrize("sample", ["S1", "S2"])
def test_counts_saved_with_points_between_thousands_are_refused(matrix, put, sample):
    for name in ("S1", "S2"):
        put(f"{name}.txt", f"g1\t{'1.200' if name == sample else 1200}\ng2\t7\n__no_feature\t5\n")
    with pytest.raises(InputError, match=f"{sample}.txt counts reads, but holds 1.2"):
        matrix(put.folder / "*.txt")


def test_a_first_line_that_one_file_lacks_is_not_skipped_in_the_rest(matrix, put):
    put("S1.txt", "# title\ng2\t7\ng3\t8\n")
    put("S2.txt", "g1\t6\ng2\t7\ng3\t8\n")
    with pytest.raises(InputError, match="list the same features"):
        matrix(put.folder / "*.txt")
