"""The data vector, as a linear map of the spectra."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import LensCovError
from .spectra import Array, Spectra


@dataclass(frozen=True)
class Block:
    """The rows that come from one spectrum: its multipoles `lmin` to `lmax`."""

    spectrum: str
    lmin: int
    lmax: int

    @property
    def ells(self) -> Array:
        """The multipole of each row."""
        return np.arange(self.lmin, self.lmax + 1)

    def apply(self, values: Array) -> Array:
        """The rows, from an array whose first axis is l."""
        if len(values) <= self.lmax:
            raise LensCovError(
                f"{self.spectrum.upper()} ends at l = {len(values) - 1}, but the experiment needs "
                f"l = {self.lmax}. Compute it further, or lower the experiment's range."
            )
        return values[self.lmin : self.lmax + 1]


@dataclass(frozen=True)
class DataLayout:
    """Which numbers the data vector holds, and in what order."""

    blocks: tuple[Block, ...]

    @classmethod
    def selection(cls, ranges: Mapping[str, tuple[int, int]], lowest: int = 2) -> "DataLayout":
        """Every multipole from `lowest` up in each spectrum's inclusive range."""
        blocks = (Block(name, max(low, lowest), high) for name, (low, high) in ranges.items())
        return cls(tuple(block for block in blocks if block.lmin <= block.lmax))

    @cached_property
    def rows(self) -> tuple[slice, ...]:
        """Where each block lies in the vector."""
        edges = np.cumsum([0, *(len(block.ells) for block in self.blocks)]).tolist()
        return tuple(map(slice, edges, edges[1:]))

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.rows[-1].stop

    @property
    def lmax(self) -> int:
        """The highest multipole that the vector depends on."""
        return max(block.lmax for block in self.blocks)

    def apply(self, spectra: Spectra) -> Array:
        """The data vector. Axes after l are kept, so this maps derivatives too."""
        return np.concatenate([block.apply(spectra[block.spectrum]) for block in self.blocks])
