"""The file formats. A new one is a module here, and its class in `FORMATS`."""

from pathlib import Path

from survcore.errors import InputError
from survcore.readers.files import require_file
from survcore.readers.formats import anndata, bgen, excel, gct, geo, parquet, plink, statistical, text, vcf
from survcore.readers.formats.base import Format
from survcore.readers.unused_keys import OPTIONAL_KEYS, refuse_keys
from survcore.study.sources import Source

# The first to recognise a file reads it.
FORMATS: tuple[type[Format], ...] = (
    parquet.Parquet,
    excel.Excel,
    statistical.Stata,
    statistical.Spss,
    statistical.Sas,
    statistical.R,
    anndata.AnnData,
    vcf.Vcf,
    plink.Plink,
    plink.Plink2,
    bgen.Bgen,
    gct.Gct,
    geo.Geo,
    text.Text,
)


def format_of(source: Source) -> Format:
    require_file(source.path)
    for kind in FORMATS:
        is_meant = kind.name == source.format.lower() if source.format else kind.recognises(source.path)
        if is_meant:
            refuse_keys(source, kind.name, kind.keys, OPTIONAL_KEYS)
            return kind(source)
    names = ", ".join(sorted(kind.name for kind in FORMATS))
    raise InputError(f"`format` of {source.path.name} is {source.format!r}. Use one of {names}, or leave it out.")


def with_companions(source: Source) -> list[Path]:
    """The file with those that go with it, such as PLINK's .bim. Its name shows whether there are any."""
    named = any(kind.files is not Format.files and kind.recognises(source.path) for kind in FORMATS)
    return format_of(source).files() if named or source.format else [source.path]
