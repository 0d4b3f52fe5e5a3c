"""Splits an atlas into jobs. A chunk's endpoints share one reading of the features."""

import math
from typing import Any

from survcore.analyses.costs import BLOCKS_MB, Cost, Size, fits
from survcore.results.digests import hash_of

MOST_ENDPOINTS = 50
MOST_FEATURES = 2**15
ROOM_MB = 1000  # for the covariate-only fits of a chunk
MB_PER_DESIGN_CELL = 4e-5
SCREENED_SHARE = 0.15  # of the time of exact fits, with room for cleaning that each endpoint must repeat


def chunks(size: Size, asked: int | None) -> dict[str, Any]:
    """A finished chunk stays as it is, so that a new endpoint is the only one to be fitted."""
    waiting = {hash_of(endpoint): endpoint for endpoint in size.endpoints}
    groups = []
    for part in sorted(size.finished, key=lambda part: -len(part["endpoints"])):
        keys = list(map(hash_of, part["endpoints"]))
        if all(key in waiting for key in keys):
            groups.append([waiting.pop(key) for key in keys])
    new = list(waiting.values())
    count = max(math.ceil(len(new) / _endpoints_in_chunk(size)), min(asked or 0, len(new)))
    groups += [new[len(new) * chunk // count : len(new) * (chunk + 1) // count] for chunk in range(count)]
    shards = _shards(size)
    parts = {
        f"{hash_of(group)[:12]}-{shard + 1}-of-{shards}": {"endpoints": group, "shard": [shard, shards]}
        for group in groups
        for shard in range(shards)
    }
    return dict(sorted(parts.items()))


def _endpoints_in_chunk(size: Size) -> int:
    return max(1, min(MOST_ENDPOINTS, round(ROOM_MB / (size.fits * size.design * MB_PER_DESIGN_CELL))))


def _shards(size: Size) -> int:
    return max(1, math.ceil(size.features / MOST_FEATURES))


def cost(size: Size) -> Cost:
    endpoints = min(len(size.endpoints), _endpoints_in_chunk(size))
    shards = _shards(size)
    one = Size(size.samples, math.ceil(size.features / shards), size.covariates, size.fits)
    share = SCREENED_SHARE if size.analysis.screen else 1
    held = endpoints * (size.fits * size.design * MB_PER_DESIGN_CELL + one.rows * 2e-4)
    return Cost(endpoints * fits(one).seconds * share, held + min(BLOCKS_MB, one.cells * 5e-5))
