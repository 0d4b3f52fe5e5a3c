"""Whether censoring or entry depends on a feature, in the way that would bias its Fine-Gray score.

Pooled weights leave the score of a feature x about Σ cᵢ·xᵢ too low, where cᵢ is sample i's influence on the retained
samples' expected events, through its censoring and entry. That sum is a weighted log-rank statistic, with mean 0
unless they depend on x.
"""

from survcore.engine.algebra import dot, fill
from survcore.engine.jit import kernel
from survcore.engine.lanes import Mask, splat, where
from survcore.engine.null_model import NullModel
from survcore.engine.workspace import Array, Workspace


@kernel
def follows_observation(null: NullModel, work: Workspace) -> Mask:
    """Test `tilt.columns`, which are orthogonal to the covariates. Any `tilt.index` becomes their best combination."""
    columns = work.tilt.columns
    index = work.tilt.index
    sample = work.weighting.sample
    follows = splat(0.0) > 0.0
    fill(index, splat(0.0))
    for column in range(len(columns)):
        values = columns[column]
        _centre(values, sample)
        for earlier in range(column):
            _take_out(columns[earlier], values)
        score = variance = squares = splat(0.0)
        for row in range(len(values)):
            term = null.observation[row] * values[row]
            score += term
            variance += term * term
            squares += values[row] * values[row]
        follows |= score * score > null.dependence_limit * null.dependence_limit * variance
        slope = where(squares > 0.0, score / squares, 0.0)
        for row in range(len(index)):
            index[row] += slope * values[row]
    return follows


@kernel
def _centre(values: Array, sample: Array) -> None:
    """On the samples that a lane has. The others get 0."""
    total = size = splat(0.0)
    for row in range(len(values)):
        total += sample[row] * values[row]
        size += sample[row]
    mean = total / size
    for row in range(len(values)):
        values[row] = where(sample[row] > 0.0, values[row] - mean, 0.0)


@kernel
def _take_out(earlier: Array, values: Array) -> None:
    squares = dot(earlier, earlier, len(values))
    slope = where(squares > 0.0, dot(earlier, values, len(values)) / squares, 0.0)
    for row in range(len(values)):
        values[row] -= slope * earlier[row]
