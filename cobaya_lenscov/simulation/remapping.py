"""Exact lensing of band-limited fields on the sphere, from harmonics to harmonics."""

from dataclasses import dataclass
from typing import Any

import ducc0
import healpy
import numpy as np

from ..core.spectra import Array
from .harmonics import Harmonics

# Lensing moves power above the band limit. Power further above it than this aliases.
ALIAS_MARGIN = 3000
ACCURACY = 1e-5  # of the non-uniform transforms, relative to the map's rms
_PIXELS_PER_BAND = 2**20


@dataclass(frozen=True)
class RingGrid:
    """Gauss-Legendre rings, with fewer pixels toward the poles."""

    theta: Array
    pixels: Array
    pixel_area: Array

    @classmethod
    def exact_to(cls, degree: int) -> "RingGrid":
        """A grid that integrates products of harmonics whose l sum to at most `degree`."""
        rings = degree // 2 + 1
        theta = ducc0.misc.GL_thetas(rings)
        # Y_lm dies out for m > l sin(theta), over a width that grows as l^(1/3).
        needed = np.minimum(degree * np.sin(theta) + 8 * degree ** (1 / 3), degree) + 1
        pixels = np.array([ducc0.fft.good_size(int(count), True) for count in needed])
        return cls(theta, pixels, ducc0.misc.GL_weights(rings, 1) / pixels)

    @property
    def edges(self) -> Array:
        """The first pixel of each ring, then the number of pixels."""
        return np.concatenate([[0], np.cumsum(self.pixels)])

    def geometry(self, rings: slice = slice(None)) -> dict[str, Any]:
        """These rings as ducc0 describes them."""
        starts = self.edges[:-1][rings]
        return {
            "theta": self.theta[rings],
            "phi0": np.zeros(len(starts)),
            "nphi": self.pixels[rings].astype(np.uint64),
            "ringstart": (starts - starts[0]).astype(np.uint64),
        }


def grid_degree(band_limit: int, lmax: int, alias_margin: int | None = None) -> int:
    """The degree that the lensed grid must integrate exactly."""
    # Next to no power reaches twice the band limit.
    return lmax + band_limit + (alias_margin or min(ALIAS_MARGIN, band_limit))


def _source_positions(potential: Array, grid: RingGrid, threads: int) -> tuple[Array, Array]:
    """Where each pixel's light came from, and the rotation of the basis on the way."""
    gradient = ducc0.sht.synthesis(
        alm=potential[None],
        lmax=healpy.Alm.getlmax(len(potential)),
        spin=1,
        mode="DERIV1",
        nthreads=threads,
        **grid.geometry(),
    )
    edges = grid.edges
    positions = np.empty((edges[-1], 2))
    rotation = np.empty(edges[-1], dtype=np.float32)
    step = max(1, _PIXELS_PER_BAND // grid.pixels.max())
    for first in range(0, len(grid.theta), step):  # in bands, as angles need double precision
        last = min(first + step, len(grid.theta))
        band = slice(edges[first], edges[last])
        angles = ducc0.misc.get_deflected_angles(
            deflect=gradient[:, band].T.astype(np.float64),
            calc_rotation=True,
            nthreads=threads,
            **grid.geometry(slice(first, last)),
        )
        positions[band], rotation[band] = angles[:, :2], angles[:, 2]
    return positions, rotation


def lens_harmonics(
    unlensed: Harmonics,
    potential: Array,
    lmax: int,
    *,
    threads: int,
    accuracy: float = ACCURACY,
    alias_margin: int | None = None,
) -> dict[str, Array]:
    """Lensed T, E and B to `lmax`, from unlensed T and E and the lensing potential.

    The fields are evaluated at the end of the geodesic along the potential's gradient, and
    polarisation is parallel-transported back (Lewis & Challinor 2006, section 9).
    """
    band_limit = healpy.Alm.getlmax(len(unlensed["t"]))
    grid = RingGrid.exact_to(grid_degree(band_limit, lmax, alias_margin))
    positions, rotation = _source_positions(potential, grid, threads)

    def remap(field: str, spin: int, maps: Array) -> None:
        ducc0.sht.synthesis_general(
            alm=unlensed[field][None],
            spin=spin,
            mode="GRAD_ONLY" if spin else "STANDARD",
            lmax=band_limit,
            loc=positions,
            map=maps,
            epsilon=accuracy,
            nthreads=threads,
        )

    def analyse(spin: int, maps: Array) -> Array:
        return ducc0.sht.adjoint_synthesis(
            map=maps,
            spin=spin,
            lmax=lmax,
            ringfactor=grid.pixel_area,
            nthreads=threads,
            **grid.geometry(),
        )

    stokes = np.empty((len(positions), 2), dtype=np.float32)  # Q + iU in memory
    remap("e", 2, stokes.T)
    ducc0.misc.lensing_rotate(stokes.view(np.complex64)[:, 0], rotation, 2, threads)
    e_mode, b_mode = analyse(2, stokes.T)
    del stokes
    temperature = rotation[None]  # its memory is free to reuse
    remap("t", 0, temperature)
    return {"t": analyse(0, temperature)[0], "e": e_mode, "b": b_mode}
