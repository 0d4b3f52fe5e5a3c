"""Mutation lists (MAF), with a row for each variant, as 0/1 by gene. Only the samples in the list are known here."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import MISSING, fold, spelled_as
from survcore.readers.filtered import FilteredGrid
from survcore.readers.grid import CellGrid
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.records import RecordGrid
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples
from survcore.text import STR

_SAMPLE = "Tumor_Sample_Barcode"
_GENE = "Hugo_Symbol"
_CLASS = "Variant_Classification"
# What VEP, Xena, ANNOVAR and papers' tables call that column.
_OTHER_CLASS_COLUMNS = ("One_Consequence", "Consequence", "effect", "ExonicFunc.refGene", "Mutation_Type")
_KEYS = ("sample_column", "feature_column", "profiled", "panels")
_CODING = (
    *("Missense_Mutation", "Nonsense_Mutation", "Nonstop_Mutation", "Splice_Site", "Translation_Start_Site"),
    *("Frame_Shift_Del", "Frame_Shift_Ins", "In_Frame_Del", "In_Frame_Ins"),
)
# Those that leave the protein as it is, in the words of the MAF specification, the Sequence Ontology and ANNOVAR.
_SILENT = (
    *("Silent", "Intron", "IGR", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "RNA", "lincRNA", "Splice_Region"),
    *("synonymous_variant", "stop_retained_variant", "intron_variant", "intergenic_variant", "splice_region_variant"),
    *("3_prime_UTR_variant", "5_prime_UTR_variant", "upstream_gene_variant", "downstream_gene_variant"),
    *("non_coding_transcript_exon_variant", "synonymous", "synonymous SNV", "intronic", "intergenic", "UTR3", "UTR5"),
    *("FIVE_PRIME_UTR", "THREE_PRIME_UTR", "FIVE_PRIME_FLANK", "THREE_PRIME_FLANK"),  # Funcotator's
    *("upstream", "downstream", "ncRNA_exonic", "ncRNA_intronic", "ncRNA_splicing", "intergenic_region"),
    *("non_coding_transcript_variant", "NMD_transcript_variant", "regulatory_region_variant", "start_retained_variant"),
    *("mature_miRNA_variant", "TF_binding_site_variant", "splice_polypyrimidine_tract_variant"),
)
# Rows that record a look at a site, and no mutation.
_NO_MUTATION = {"Mutation_Status": ("wildtype", "uncalled", "loh"), "Validation_Status": ("invalid", "redacted")}
_SEQUENCED = re.compile(r"#\s*sequenced_samples\s*:(.*)", re.IGNORECASE | re.DOTALL)


def is_maf(grid: CellGrid) -> bool:
    return bool(grid.matches(_SAMPLE) and grid.matches(_GENE))


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    declared = source.profiled and source.sample_column and source.feature_column
    if source.value_column or not (declared or is_maf(grid)):
        return None
    refuse_keys(source, "a list of mutations", _KEYS)
    columns = [grid.find(source.sample_column or _SAMPLE), grid.find(source.feature_column or _GENE)]
    class_column = next(filter(grid.matches, (_CLASS, *_OTHER_CLASS_COLUMNS)), _CLASS)
    optional = [name for name in (class_column, *_NO_MUTATION, "FILTER") if grid.matches(name)]
    numbers, (barcodes, genes, *rest) = grid.text([*columns, *map(grid.find, optional)])
    cells = dict(zip(optional, rest, strict=True))
    unnamed = spelled_as(barcodes, [""])
    if unnamed.any():
        raise InputError(
            f"{grid.place(numbers[unnamed.argmax()], columns[0])} is empty. Fill it in, or delete the row."
        )
    in_gene = ~spelled_as(genes, (*MISSING, "unknown"))
    if not in_gene.all():
        grid.notes.append(f"{grid.name}: {np.count_nonzero(~in_gene):,} row(s) name no gene, and are not counted.")
    counted = in_gene & _of_chosen_class(grid, source, cells.get(class_column)) & _called(grid, cells)
    if "FILTER" in cells:
        flagged = counted & ~spelled_as(cells["FILTER"], (*MISSING, "pass"))
        if flagged.any():
            # Curated lists keep such rows on purpose, as TCGA's does those marked wga.
            grid.notes.append(
                f"{grid.name}: {flagged.sum():,} counted row(s) did not pass the caller's FILTER. "
                "To leave them out, test that column in `where`."
            )
    sample_codes, samples = pd.factorize(pd.Series(barcodes, dtype=STR))
    gene_codes, names = pd.factorize(_one_spelling(pd.Series(genes, dtype=STR).where(in_gene)), sort=True)
    order = np.flatnonzero(counted)[np.argsort(gene_codes[counted])]
    sample_codes = sample_codes[order]
    gene_codes = gene_codes[order]

    def blocks() -> Iterator[Block]:
        step = limits.per_block(len(samples))
        for first in range(0, len(names), step):
            features = names[first : first + step].tolist()
            rows = slice(*gene_codes.searchsorted([first, first + step]))
            values = np.zeros((len(features), len(samples)))
            values[gene_codes[rows] - first, sample_codes[rows]] = 1
            yield block(features, values.T)

    return Matrix(samples.tolist(), blocks, notes=grid.notes, mutation_list=True, sequenced=_sequenced(grid))


def _one_spelling(genes: pd.Series) -> pd.Series:
    """C9orf72 and C9ORF72 are one gene, under its commoner spelling. Apart, each would make the other's carriers 0."""
    spellings = genes.value_counts().index.tolist()
    commonest = {fold(name): name for name in reversed(spellings)}
    return genes.map({name: commonest[fold(name)] for name in spellings})


def _of_chosen_class(grid: CellGrid, source: MatrixSource, classes: pa.Array | None) -> np.ndarray | bool:
    if classes is None:
        if source.variant_classes:
            raise InputError(f"{grid.name} has no column {_CLASS}, so `variant_classes` cannot choose. Remove it.")
        grid.notes.append(f"{grid.name} has no column {_CLASS}, so every row counts, silent or not.")
        return True
    codes, spellings = pd.factorize(pd.Series(classes, dtype=STR))
    keys = list(map(_class_key, spellings))
    chosen = set(map(_class_key, source.variant_classes))
    known = {"all", *keys, *map(_class_key, (*_CODING, *_SILENT))}
    unknown = [name for name in source.variant_classes if _class_key(name) not in known]
    if unknown:
        raise InputError(
            f"`variant_classes` has {examples(unknown)}, which {grid.name} does not. It has {examples(spellings, 20)}."
        )
    if chosen:
        counts = np.array(["all" in chosen or key in chosen for key in keys])
    else:
        silent = set(map(_class_key, _SILENT))
        counts = np.array([not set(re.split(" ?[,;&] ?", key)) <= silent for key in keys])
    tally = Counter(dict(zip(spellings, np.bincount(codes).tolist(), strict=True)))

    def listed(names: pd.Index) -> str:
        return ", ".join(f"{name or 'no class'} ({tally[name]:,})" for name in sorted(names)[:20]) or "none"

    grid.notes.append(
        f"{grid.name}: a gene is 1 with a variant of these classes: {listed(spellings[counts])}. "
        f"Not counted: {listed(spellings[~counts])}. `variant_classes` chooses others."
    )
    return counts[codes]


def _class_key(name: str) -> str:
    return fold(name).replace("’", "'")


def _called(grid: CellGrid, cells: dict[str, pa.Array]) -> np.ndarray | bool:
    called: np.ndarray | bool = True
    for column, words in _NO_MUTATION.items():
        if column in cells:
            none = spelled_as(cells[column], words)
            if none.any():
                grid.notes.append(
                    f"{grid.name}: {none.sum():,} row(s) are not counted, as their {column} rules them out."
                )
                called = called & ~none
    return called


def _sequenced(grid: CellGrid) -> list[str]:
    """The samples in cBioPortal's line `#sequenced_samples:`, if the file has one."""
    grid = grid.whole if isinstance(grid, FilteredGrid) else grid
    if not isinstance(grid, RecordGrid):
        return []
    above = takewhile(lambda row: row[0] < grid.header_number, grid.filled_rows())
    lines = (_SEQUENCED.match(" ".join(cells).strip()) for _, cells in above)
    return [name for line in lines if line for name in line[1].split()]
