"""What a cell's text means: a name, a missing value or a number."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# What Excel, Google Sheets and LibreOffice show for a formula that failed, in lower case.
SPREADSHEET_ERRORS = (
    *("#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#spill!", "#calc!", "#getting_data", "#field!"),
    *("#blocked!", "#connect!", "#busy!", "#unknown!", "#python!", "#error!", *(f"err:{n}" for n in range(501, 541))),
    *("#wert!", "#bezug!", "#zahl!", "#nul!", "#valeur!", "#nom?", "#nombre!", "#waarde!", "#verw!", "#naam?"),
    *("#getal!", "#deel/0!", "#valore!", "#rif!", "#nome?", "#valor!", "#núm!", "#nulo!"),
    *("#¡valor!", "#¡ref!", "#¡div/0!", "#¡num!", "#¡nulo!", "#¿nombre?"),
)
# In lower case. `'--` is the GDC's spelling; those in brackets are TCGA's.
MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "+nan", "null", "#n/a", "<na>", ".", "--", "'--"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]"),
    *("[unknown]", "[discrepancy]", "[pending]"),
    *("#nv", "#n/d", "#n/b"),  # #N/A in other languages
    *SPREADSHEET_ERRORS,
)
# Each of these can be a factor's level, so it is missing only among numbers and dates.
MISSING_QUANTITY = (*MISSING, "-", "–", "—", "?", "none", "missing", "unknown", "not available", "not reported")

PLAIN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
GROUPED = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[\s'’]\d{3})+(?:[.,]\d*)?")
_BOUND = re.compile(r"([<≤>≥])=?\s*(.*)|bdl|blq|bql|blo[dq]|below (?:lo[dq]|detection.*)", re.IGNORECASE | re.DOTALL)
_WITH_POINT = re.compile(f"{PLAIN}|{GROUPED}")
_PLAIN_FORMS = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
SWAP_MARKS = str.maketrans(".,", ",.")


def tidy(cells: pa.Array) -> pa.Array:
    """Trimmed text in which spellings that look the same are the same."""
    cells = cells.fill_null("") if cells.null_count else cells
    text = np.frombuffer(cells.buffers()[2] or b"", np.int8)  # beyond ASCII, a byte is negative
    lowest = text.min(initial=127)
    if lowest > ord(" "):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    if lowest >= 0:
        return cells
    distinct = cells.dictionary_encode()
    return pa.array(map(tidy_name, distinct.dictionary.to_pylist()), cells.type).take(distinct.indices)


def is_blank(cells: pa.Array) -> np.ndarray:
    """Which cells are empty, or hold only spaces."""
    if np.frombuffer(cells.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" "):
        cells = pc.utf8_trim_whitespace(cells)
    return pc.binary_length(cells).to_numpy() == 0


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\xa0", " ").strip())


def fold(name: str) -> str:
    """A name without its letter case and the way in which its words are joined."""
    return " ".join(re.split(r"[\s_.]+", unicodedata.normalize("NFKC", name).casefold())).strip()


def spelled_as(cells: pa.Array, spellings: Iterable[str]) -> np.ndarray:
    """Which tidy cells are one of these words, in any letter case."""
    words = pa.array([tidy_name(word).lower() for word in spellings], cells.type)
    return pc.is_in(pc.utf8_lower(cells), words).to_numpy(zero_copy_only=False)


def numeral(cell: str) -> str:
    """The cell in plain signs and digits, and without spaces or apostrophes between thousands."""
    cell = cell.strip() if cell.isascii() else cell.strip().translate(_PLAIN_FORMS)
    return re.sub(r"[\s'’]", "", cell) if _SPACED.fullmatch(cell) else cell


def bound(cell: str) -> tuple[str, str] | None:
    """For a value past a limit, such as `<0.5` or `BLQ`: the key that says what to do, and the limit's text."""
    found = _BOUND.fullmatch(cell.strip().replace("＜", "<").replace("＞", ">"))
    if not found:
        return None
    return "above_limit" if found[1] in (">", "≥") else "below_limit", found[2] or ""


def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number: both for `7` and `1,234`, none for a word."""
    cell = numeral(cell)
    marks = "." if _WITH_POINT.fullmatch(cell) else ""
    if _WITH_POINT.fullmatch(cell.translate(SWAP_MARKS)):
        marks += ","
    return marks


def is_number(cell: str) -> bool:
    """Whether the cell was meant as a number, even if it cannot be used as one."""
    return bool(decimal_marks(cell)) or cell.strip().lower().lstrip("+-") in ("inf", "infinity")


def numeric_codes(missing: Sequence[str]) -> list[float]:
    """The declared missing values that are numbers, so that -9 also covers -9.0."""
    return [float(code) for code in missing if re.fullmatch(f"{PLAIN}|[-+]?inf(inity)?", code, re.IGNORECASE)]
