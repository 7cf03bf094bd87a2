"""An optional first stage that widens table columns into features a perceptron learns from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from daskmlp.network.activations import Array, namespace

# In turns for each unit of a column, which is about one standard deviation.
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 0.1, 16.0


@dataclass(frozen=True)
class Embedding:
    """How input columns are widened. Columns that it does not mention pass through.

    Attributes
    ----------
    periodic : int
        The first `periodic` columns each also give `waves` periodic features, of learned
        frequency, phase and gain. They let a small network follow sharp turns in one column.
    waves : int
        Periodic features for each such column.
    categories : tuple of (int, int)
        The last columns hold category codes; for each, the number of categories and the width
        of its learned vectors. Width 0 means one-hot. Codes run from 1, and 0 is "any other".
    """

    periodic: int = 0
    waves: int = 0
    categories: tuple[tuple[int, int], ...] = ()

    def width(self, n_inputs: int) -> int:
        """Return how many features `n_inputs` columns become."""
        widened = sum((width or count) - 1 for count, width in self.categories)
        return n_inputs + self.periodic * self.waves + widened

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each learned array, by name."""
        shapes: dict[str, tuple[int, ...]] = {}
        if self.periodic:
            for name in ("frequency", "phase", "gain"):
                shapes[f"embedding.{name}"] = (self.waves, self.periodic)
        for index, (count, width) in enumerate(self.categories):
            if width:
                shapes[f"embedding.table{index}"] = (count + 1, width)
        return shapes

    def initial(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw the learned arrays."""
        arrays = {name: rng.normal(0, 0.3, shape) for name, shape in self.shapes().items()}
        for table in arrays.values():
            table[0] = 0  # "Any other" stays neutral if training never meets it.
        if self.periodic:
            shape = (self.waves, self.periodic)
            octave = (np.arange(self.waves)[:, None] + rng.random(shape)) / self.waves
            frequency = LOWEST_FREQUENCY * (HIGHEST_FREQUENCY / LOWEST_FREQUENCY) ** octave
            arrays["embedding.frequency"] = frequency
            arrays["embedding.phase"] = rng.random(shape)
            # Fast waves start faint, and grow only in columns that have such fine detail.
            arrays["embedding.gain"] = LOWEST_FREQUENCY / frequency
        return arrays

    def apply(self, parameters: Mapping[str, Array], x: Array) -> Array:
        """Widen `x` of shape (n_rows, n_inputs) to shape (n_rows, width)."""
        if not self.periodic and not self.categories:
            return x
        xp = namespace(x)
        first_code = x.shape[1] - len(self.categories)
        features = [x[:, :first_code]]
        if self.periodic:
            turns = x[:, None, : self.periodic] * parameters["embedding.frequency"]
            waves = parameters["embedding.gain"] * _wave(turns + parameters["embedding.phase"])
            features.append(waves.reshape(len(x), self.periodic * self.waves))
        for index, (count, width) in enumerate(self.categories):
            code = x[:, first_code + index].astype("int32")
            if width:
                features.append(parameters[f"embedding.table{index}"][code])
            else:
                features.append((code[:, None] == xp.arange(1, count + 1)).astype(x.dtype))
        return xp.concatenate(features, axis=1)


def _wave(turns: Array) -> Array:
    # Two parabolas that stay within 0.06 of sin(2 pi turns), at a fraction of its cost on a CPU.
    t = turns - namespace(turns).rint(turns)
    return 8 * t * (1 - 2 * abs(t))
