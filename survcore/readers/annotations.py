"""Which columns describe features. Annotations are shared with the results, so any other column stays unread."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from survcore.readers.cells import fold
from survcore.text import STR

# The name that a column gets in results, and its folded spellings.
_STANDARD = {
    "symbol": ("symbol", "gene symbol", "genesymbol", "hugo symbol", "hgnc symbol", "gene name", "pr gene symbol"),
    "chromosome": ("chromosome", "chrom", "chr", "seqnames", "chromosome name"),
    "position": ("position", "pos", "bp", "start", "start position", "mapinfo", "genomic coordinate"),
}
_ALLELES = {
    "effect_allele": ("effect allele", "counted", "counted allele", "coded allele", "ea", "a1"),
    "other_allele": ("other allele", "non effect allele", "nea", "oa", "a2"),
}
_STANDARD_NAMES = {alias: name for name, aliases in (_STANDARD | _ALLELES).items() for alias in aliases}
# These describe features even when they hold numbers, as a sample's column does.
NUMERIC_ANNOTATIONS = {
    *(alias for aliases in _STANDARD.values() for alias in aliases),
    *("entrez gene id", "entrez", "entrez id", "entrezid", "gene id", "geneid", "locus id", "description"),
    *("end", "end position", "stop", "strand", "length", "gene length", "width", "mz", "m/z", "rt"),
}
# A name describes features if it is made of these words alone, as `Majority protein IDs` is.
_WORDS = """
    feature gene transcript exon protein peptide probe probeset target assay analyte aptamer antibody mirna cpg snp rs
    variant marker locus metabolite compound biochemical chemical lipid taxon taxonomy otu asv composite element
    id identifier name symbol alias synonym title description annotation accession number version full short external
    majority leading first stable base modified fasta header sequence seq group family class type biotype category
    ensembl entrez entrezgene hugo hgnc refseq refgene genbank gb acc ucsc ncbi uniprot swissprot mirbase
    olink soma ilmn hmdb kegg pubchem chebi cas inchi inchikey smiles formula adduct super sub pathway
    panel go term function genome chromosome cytoband band location region strand relation to island phosphosite
    amino acid allele ref alt reference alternate consequence impact
    organism kingdom phylum order genus species pr pg
"""
_DESCRIBES_FEATURES = re.compile(rf"(?:(?:{'|'.join(_WORDS.split())})s?\W*)+")
_LONGEST_NAME = 60


def describes_features(name: str) -> bool:
    folded = fold(name)
    if folded in NUMERIC_ANNOTATIONS or folded in _STANDARD_NAMES:
        return True
    return len(folded) <= _LONGEST_NAME and bool(_DESCRIBES_FEATURES.fullmatch(folded))


def unread_note(file: str, count: int) -> str:
    """It names no column, since that may be a person's ID."""
    return (
        f"{file}: {count:,} column(s) are not known to describe features, and are not read. "
        "List any that do under `annotation_columns`."
    )


def standard_annotations(annotations: Mapping[str, Any], height: int) -> pd.DataFrame:
    """Text, but for `position`, under standard names where they have one."""
    columns: dict[str, Any] = {}
    standard_names = _STANDARD_NAMES | _reference_and_alternative(list(map(fold, annotations)))
    for name, cells in annotations.items():
        standard = standard_names.get(fold(name), name)
        column = pd.Series(cells, dtype=STR).replace(["", "NA", "."], None)
        if standard in ("chromosome", "position"):
            column = column.str.replace(";.*", "", regex=True)  # of a list, as of a gene's exons, the first
        if standard == "position" and standard not in columns:
            column = _positions(column)
        columns.setdefault(name if standard in columns else standard, column)
    return pd.DataFrame(columns, index=pd.RangeIndex(height))


def _positions(cells: pd.Series) -> pd.Series:
    """Whole numbers, which may have marks between their thousands. Anything else is missing."""
    grouped = cells.str.fullmatch(r"\d{1,3}(\D\d{3})+", na=False)
    plain = cells.mask(grouped, cells.str.replace(r"\D", "", regex=True))
    position = pd.to_numeric(plain, errors="coerce").astype(float)
    return position.where((position % 1 == 0) & (position.abs() < 2**53)).astype("Int64")


def _reference_and_alternative(names: Collection[str]) -> dict[str, str]:
    """ALT is the counted allele, as in a VCF, unless another column says which is."""
    if "ref" in names and "alt" in names and set(names).isdisjoint(_ALLELES["effect_allele"]):
        return {"alt": "effect_allele", "ref": "other_allele"}
    return {}
