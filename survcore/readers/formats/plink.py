"""PLINK 1 binary files, through bed-reader: copies of allele 1."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.files import import_extra, read_lines, reading
from survcore.readers.formats.base import Format
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.study.sources import MatrixSource


class Plink(Format):
    name = "plink"
    suffixes = (".bed", ".bim", ".fam")

    def files(self) -> list[Path]:
        files = [self.path.with_suffix(suffix) for suffix in self.suffixes]
        for path in files:
            if not path.is_file():
                raise InputError(f"{path} does not exist. PLINK's .bed, .bim and .fam files must lie side by side.")
        return files

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        bed_reader = import_extra("bed_reader", "plink", self.path)
        bed, bim, fam = self.files()
        samples = [fields[1] for fields in _rows(fam)]

        def blocks() -> Iterator[Block]:
            count = sum(1 for _ in _rows(bim))
            if bed.stat().st_size != 3 + count * -(-len(samples) // 4):
                raise InputError(
                    f"{bed.name} does not have the size of {count:,} variants ({bim.name}) in {len(samples):,} "
                    f"samples ({fam.name}). Copy the three files again, from one PLINK run."
                )
            variants, first = _rows(bim), 0
            with (
                reading(bed, "PLINK", ValueError),
                bed_reader.open_bed(bed.absolute(), len(samples), count, count_A1=True, num_threads=1) as file,
            ):
                while rows := list(islice(variants, min(limits.per_block(len(samples)), 50_000))):
                    chromosomes, _, _, positions, counted, others = zip(*rows, strict=True)
                    names = [f"{c}:{at}:{a2}:{a1}" if name == "." else name for c, name, _, at, a1, a2 in rows]
                    values = file.read(np.s_[:, first : first + len(rows)], dtype="float64", order="F")
                    annotations = {"chromosome": chromosomes, "position": positions}
                    yield block(names, values, annotations | {"effect_allele": counted, "other_allele": others})
                    first += len(rows)

        note = f"{bed.name}: values are copies of allele 1, the fifth column of {bim.name}."
        return Matrix(samples, blocks, genotypes=True, notes=[note])


def _rows(path: Path) -> Iterator[list[str]]:
    for number, line in read_lines(path):
        if len(fields := line.split()) == 6:
            yield fields
        elif fields:
            raise InputError(f"{path.name}, line {number} has {len(fields)} fields, not 6. Write it again with PLINK.")
