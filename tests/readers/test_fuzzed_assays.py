"""One matrix of allele counts is written in every format and layout, whole and then damaged."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from tests.fuzzing import fuzz, mangled, or_refused


def by_feature(cells, *between, each=lambda cell: [cell]):
    return [[name, *between, *(part for cell in cells[name] for part in each(cell))] for name in cells]


def by_pair(cells, *after):
    return [[*pair, cell, *after] for pair, cell in cells.stack().items()]


def vcf(cells, field, spelled):
    head = ["##fileformat=VCFv4.2", "##contig=<ID=1>", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    head += ['##FORMAT=<ID=DS,Number=A,Type=Float,Description="">']
    names = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *cells.index]
    sites = [["1", "5", name, "A", "C", ".", ".", ".", field, *map(spelled.get, cells[name])] for name in cells]
    return [*([line] for line in head), names, *sites]


def geo(cells):
    head = [["!Series_title", '"A study"'], ["!Sample_geo_accession", *cells.index], ["!series_matrix_table_begin"]]
    return [*head, ["ID_REF", *map('"{}"'.format, cells.index)], *by_feature(cells), ["!series_matrix_table_end"]]


ROWS = {
    "samples.txt": lambda c: [["id", *c], *by_feature(c.T)],
    "features.txt": lambda c: [["gene", "about", *c.index], *by_feature(c, "a gene")],
    "r.txt": lambda c: [list(c.index), *by_feature(c)],
    "long.txt": lambda c: [["who", "what", "value"], *by_pair(c)],
    "olink.txt": lambda c: [["SampleID", "OlinkID", "NPX", "QC_Warning"], *by_pair(c, "Pass")],
    "a.gct": lambda c: [["#1.2"], list(map(str, c.T.shape)), ["Name", "Description", *c.index], *by_feature(c, "na")],
    "b.gct": lambda c: [
        *(["#1.3"], [*map(str, c.T.shape), "1", "1"], ["id", "code", *c.index], ["dose", "na", *"5" * len(c)]),
        *by_feature(c, "77"),
    ],
    "geo.txt": geo,
    "firehose.txt": lambda c: [
        *(["Hybridization REF", *c.index.repeat(2)], ["gene", *["count", "flag"] * len(c)]),
        *by_feature(c, each=lambda cell: [cell, "N"]),
    ],
    "plain_firehose.txt": lambda c: [["Hybridization REF", *c.index], *by_feature(c)],
    "featurecounts.txt": lambda c: [
        ['# Program:featureCounts v2; Command:"featureCounts" "-a"'],
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *map("bam/{}.bam".format, c.index)],
        *by_feature(c, "1;1", "5;9", "7;12", "+;+", "7"),
    ],
    "calls.vcf": lambda c: vcf(c, "GT", {"0": "0/0", "1": "1|0", "2": "1/1", "NA": "./."}),
    "dosages.vcf": lambda c: vcf(c, "GT:DS", {"0": "0/1:0", "1": "0/1:1.0", "2": "./.:2", "NA": "./.:."}),
}
KEYS = {"long.txt": {"sample_column": "who", "feature_column": "what", "value_column": "value"}}
FEATURES = st.sampled_from(["TP53", "7157", "NA", "A|1", "1-Mar", "5'UTR", "#2", "é", "a,b", "1e3", "total"])


@st.composite
def counts(draw):
    features = draw(st.lists(FEATURES, min_size=1, max_size=4, unique=True))
    samples = draw(st.lists(st.sampled_from(["S1", "S2", "007", "12", "a.b", "P-9"]), min_size=1, unique=True))
    values = draw(st.randoms(use_true_random=True)).choices([0, 1, 2, np.nan], k=len(features) * len(samples))
    return pd.DataFrame(np.reshape(values, (len(samples), -1)), samples, features, float)


def rows_of(name, frame):
    return ROWS[name](frame.map(lambda value: "NA" if np.isnan(value) else f"{value:g}"))


def text_of(rows, end="\n"):
    return "".join("\t".join(row) + end for row in rows)


@pytest.fixture
def read(matrix, save, small_blocks):
    return lambda name, text, frame: matrix(save(text, name), list(frame.index), **KEYS.get(name, {})).values


@fuzz(150, st.sampled_from(list(ROWS)), counts(), st.sampled_from(["\n", "\r\n"]))
def test_every_layout_reads_back(read, name, frame, end):
    with or_refused(name, min(frame.shape) < 2 or frame.columns[-1] == "total"):
        assert_frame_equal(read(name, text_of(rows_of(name, frame), end), frame), frame)


@fuzz(100, st.sampled_from(list(ROWS)), counts(), st.data())
def test_a_slip_in_a_row_never_moves_a_value(read, name, frame, data):
    assume(min(frame.shape) > 1)  # a lone row with a cell too many is what R writes
    rows = rows_of(name, frame)
    row = data.draw(st.sampled_from(rows[-2:]))
    at = data.draw(st.integers(0, len(row) - 1))
    row[at : at + 1] = data.draw(st.sampled_from([[], [row[at]] * 2, [row[at], "1"], ["x" + row[at]], ['"' + row[at]]]))
    with or_refused(name):
        found = read(name, text_of(rows), frame)
        for pair, value in found.stack().dropna().items():
            assert frame.stack().get(pair, value) == value


FRAME = pd.DataFrame([[0, 1, 2], [2, np.nan, 1], [1, 1, 0]], ["S1", "S2", "S3"], ["a", "b", "c"], float)
PIECES = [*'\t\t\n\n"#., -:/;9é\0', "inf", "9" * 30]


@fuzz(100, st.sampled_from(list(ROWS)), st.data())
def test_a_mangled_file_is_read_or_refused(read, name, data):
    with or_refused(name):
        assert not np.isinf(read(name, data.draw(mangled(text_of(rows_of(name, FRAME)), PIECES)), FRAME)).any(axis=None)


@fuzz(30, counts(), st.sampled_from([None, "g.bed", "g.bim", "g.fam"]), st.data())
def test_plink_reads_back_and_survives_damage(matrix, save, small_blocks, frame, damaged, data):
    codes = np.zeros((frame.shape[1], -(-len(frame) // 4) * 4), int)
    codes[:, : len(frame)] = frame.T.replace({2: 0, np.nan: 1, 1: 2, 0: 3})
    files = {
        "g.bed": bytes([0x6C, 0x1B, 1, *(codes.reshape(-1, 4) @ [1, 4, 16, 64])]),
        "g.bim": text_of(["1", name, "0", "5", "A", "C"] for name in frame).encode(),
        "g.fam": text_of(["f", name, "0", "0", "1", "-9"] for name in frame.index).encode(),
    }
    if damaged:
        files[damaged] = data.draw(mangled(files[damaged], [b"\0", b"\n", b" ", b"\xff", b"1"]))
    path, *_ = [save(content, name) for name, content in files.items()]
    with or_refused("g.", damaged):
        found = matrix(path, list(frame.index)).values
        assert found.stack().dropna().isin([0, 1, 2]).all() if damaged else found.equals(frame)
