"""The first records of a study's code lists in one Parquet file, with a row group for each list."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from survcore.cohort.records.first_records import FirstRecords, Found
from survcore.results.files import atomic
from survcore.study.records import CodeSearch

_SCHEMA = pa.schema({"sample": pa.int32(), "time": pa.float64()})
_FOOTER_KEY = b"survcore.records"


def write_records(found: Found, path: Path) -> None:
    footer = {}
    with atomic(path) as partial, pq.ParquetWriter(partial, _SCHEMA, compression="lz4", use_dictionary=False) as file:
        for group, (search, first) in enumerate(found.items()):
            file.write_table(pa.table([first.sample, first.time], schema=_SCHEMA), max(1, len(first.sample)))
            footer[json.dumps(search)] = {"group": group, "people": first.people, "notes": first.notes}
        file.add_key_value_metadata({_FOOTER_KEY: json.dumps(footer)})


class RecordStore(Found):
    """Its samples are positions, so it goes only with the table of samples that it was made from."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._metadata = pq.read_metadata(path)
        self._footer = json.loads(self._metadata.metadata[_FOOTER_KEY])

    def __iter__(self) -> Iterator[CodeSearch]:
        for codes, dated in map(json.loads, self._footer):
            yield CodeSearch(tuple((source, tuple(own)) for source, own in codes), dated)

    def __len__(self) -> int:
        return len(self._footer)

    def __getitem__(self, search: CodeSearch) -> FirstRecords:
        about = self._footer[json.dumps(search)]
        with pq.ParquetFile(self._path, metadata=self._metadata) as file:
            rows = file.read_row_group(about["group"], use_threads=False)
        people = [(source, code, count) for source, code, count in about["people"]]
        return FirstRecords(rows["sample"].to_numpy(), rows["time"].to_numpy(), people, about["notes"])
