"""Writes genotypes (variants × samples, NaN where missing) in each format."""

import struct
import zlib

import bgen
import numpy as np
import pgenlib


def bgzip(data, size=300):
    def block(text):
        packed = zlib.compress(text, wbits=-15)
        header = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(packed) + 25)
        return header + packed + struct.pack("<II", zlib.crc32(text), len(text))

    return b"".join(block(data[start : start + size]) for start in range(0, len(data), size)) + block(b"")


def write(path, copies, samples, chromosome="1"):
    """The variants are called rs{chromosome}0, rs{chromosome}1 and so on, and count G against A."""
    sites = [(chromosome, 100 * (row + 1), f"rs{chromosome}{row}") for row in range(len(copies))]
    {".bed": _bed, ".pgen": _pgen, ".bgen": _bgen}.get(path.suffix, _vcf)(path, copies, samples, sites)
    return path


def _bed(path, copies, samples, sites):
    codes = np.select([copies == 2, copies == 1, copies == 0], [0, 2, 3], 1)
    codes = np.pad(codes, ((0, 0), (0, -len(samples) % 4))).reshape(-1, 4)
    path.write_bytes(bytes([108, 27, 1]) + (codes @ [1, 4, 16, 64]).astype(np.uint8).tobytes())
    path.with_suffix(".bim").write_text("".join(f"{c} {name} 0 {at} G A\n" for c, at, name in sites))
    path.with_suffix(".fam").write_text("".join(f"0 {sample} 0 0 0 -9\n" for sample in samples))


def _pgen(path, copies, samples, sites):
    with pgenlib.PgenWriter(bytes(path), len(samples), len(sites), dosage_present=True) as file:
        file.append_dosages_batch(np.ascontiguousarray(np.nan_to_num(copies, nan=-9)))
    rows = "".join(f"{c}\t{at}\t{name}\tA\tG\n" for c, at, name in sites)
    path.with_suffix(".pvar").write_text("##source=test\n#CHROM\tPOS\tID\tREF\tALT\n" + rows)
    path.with_suffix(".psam").write_text("#IID\tSEX\n" + "".join(f"{sample}\tNA\n" for sample in samples))


def _bgen(path, copies, samples, sites):
    with bgen.BgenWriter(path, len(samples), list(samples)) as file:
        for (chromosome, at, name), row in zip(sites, copies, strict=True):
            probabilities = (1 - np.abs(row[:, None] - [0, 1, 2])).clip(0)
            file.add_variant(name, name, chromosome, at, ["A", "G"], probabilities, bit_depth=32)
    path.with_suffix(".bgen.bgi").unlink()


def _vcf(path, copies, samples, sites):
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">']
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples]))
    for (chromosome, at, name), row in zip(sites, copies, strict=True):
        dosages = ("." if np.isnan(value) else f"{value:g}" for value in row)
        lines.append("\t".join([f"{chromosome}\t{at}\t{name}\tA\tG\t.\t.\t.\tDS", *dosages]))
    data = "\n".join(lines).encode()
    path.write_bytes(bgzip(data) if path.suffix == ".gz" else data)
