"""An experiment: what it measures, how well, and the model that its covariance assumes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .boltzmann import CambSettings
from .layout import DataLayout
from .parameters import Cosmology
from .spectra import Array, Spectra, resized

LARGEST_LMAX = 20_100
_ARCMIN = np.pi / (180 * 60)

Ranges = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class Experiment:
    """Build one with `load_experiment`."""

    fsky: float
    ranges: Ranges  # inclusive, for each measured spectrum
    noise: Spectra  # to lmax; zero at multipoles where the field is not measured
    fiducial: Cosmology
    settings: CambSettings

    @property
    def lmax(self) -> int:
        """The highest measured multipole."""
        return max(high for _, high in self.ranges.values())

    def layout(self, lowest: int = 2) -> DataLayout:
        """The data vector of the multipoles from `lowest` up."""
        return DataLayout.selection(self.ranges, lowest)

    def with_noise(self, signal: Spectra) -> dict[str, Array]:
        """The spectra that the experiment expects to measure (eq. 4)."""
        return {name: resized(signal[name], self.lmax) + self.noise[name] for name in self.noise}


def measured_multipoles(ranges: Ranges, field: str) -> Array:
    """The multipoles at which some spectrum involves `field` (t, e or b)."""
    spans = [range(low, high + 1) for name, (low, high) in ranges.items() if field in name]
    return np.array(sorted(set().union(*spans)), dtype=int)


def white_noise(ell: Array, uk_arcmin: float, beam_fwhm_arcmin: float) -> Array:
    """Beam-deconvolved white noise in uK^2 (eq. 1)."""
    exponent = ell * (ell + 1) * (beam_fwhm_arcmin * _ARCMIN) ** 2 / (8 * np.log(2))
    # The cap keeps squares finite, at a level where the multipole has no weight anyway.
    return (uk_arcmin * _ARCMIN) ** 2 * np.exp(np.minimum(exponent, 60))


def combined_noise(channels: list[Array]) -> Array:
    """The noise of the inverse-variance combination of channels."""
    with np.errstate(divide="ignore"):  # a noiseless channel gives zero
        return 1 / np.sum(1 / np.array(channels), axis=0)
