"""Spectra from text tables, converted to the internal convention."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from ..core.experiment import Ranges
from ..core.spectra import FIRAS_TEMPERATURE_UK, Array, Spectra, dl_factor, gaussian_covariance
from ..errors import LensCovError
from .tables import Table, read_table

Units = Annotated[Literal["Cl", "Dl"], BeforeValidator(lambda given: str(given).capitalize())]
Temperature = Literal["uK", "K", "T_CMB"]  # the unit whose square the table is in

_IN_MICROKELVIN = {"uK": 1.0, "K": 1e6, "T_CMB": FIRAS_TEMPERATURE_UK}
_LARGEST_RATIO = 3  # of a table's amplitude to the fiducial one; the least slip in units is 2 pi


def read_spectra(
    path: Path, ranges: Ranges | None, units: Units, temperature: Temperature = "uK"
) -> dict[str, Array]:
    """The named spectra within their ranges, and zero outside. None takes all that there are."""
    table = read_table(path)
    if ranges is None:
        ells = table.multipoles()
        present = [name for name in ("tt", "te", "ee", "bb") if name in table.names] or ["tt"]
        ranges = dict.fromkeys(present, (max(2, int(ells.min())), int(ells.max())))
    return {
        name: spectrum_column(table, name, bounds, units) * _IN_MICROKELVIN[temperature] ** 2
        for name, bounds in ranges.items()
    }


def spectrum_column(table: Table, name: str, bounds: tuple[int, int], units: Units) -> Array:
    """One column as raw C_l from l = 0."""
    ells = np.arange(bounds[0], bounds[1] + 1)
    spectrum = np.zeros(bounds[1] + 1)
    spectrum[ells] = table.at_multipoles(name, ells)
    spectrum[ells] /= dl_factor(ells, name) if units == "Dl" else 1
    return spectrum


def check_not_padded(path: Path, spectra: Spectra, ranges: Ranges) -> None:
    """Refuse zeros that stand for multipoles that were not computed or measured."""
    for name, (low, high) in ranges.items():
        ells = np.arange(low, high + 1)
        values = spectra[name][ells]
        if name != "te" and (zeros := ells[values == 0]).size:
            raise LensCovError(
                f"{path}: {name.upper()} is exactly zero at l = {zeros[0]} ({zeros.size} "
                f"multipoles), which is padding, not a measurement. End its range at "
                f"{zeros[0] - 1}, or leave it out."
            )


def check_units(
    path: Path, spectra: Spectra, model: Spectra, with_noise: Spectra, ranges: Ranges, fsky: float, cause: str | None = None
) -> None:
    """Refuse spectra whose amplitude is far from the model's, and name the likely `cause`."""
    for name, (low, high) in ranges.items():
        ells = np.arange(low, high + 1)
        weights = model[name][ells] * fsky / gaussian_covariance(with_noise, name, name)[ells]
        precision = weights @ model[name][ells]
        values, margin = spectra[name][ells], 5 / np.sqrt(precision)
        amplitude = weights @ values / precision
        if 1 / _LARGEST_RATIO - margin < amplitude < _LARGEST_RATIO + margin:
            continue
        raise LensCovError(
            f"{path}: {name.upper()} is {amplitude:.3g} times the fiducial spectrum. "
            f"Most likely {cause or _likely_slip(ells, values * weights / precision)}."
        )


def _likely_slip(ells: Array, contributions: Array) -> str:
    """The slip in units whose undoing brings the amplitude, a sum of contributions, nearest 1."""
    misfits = {
        " and ".join(filter(None, (first, second))): abs(np.sum(contributions / shape) / scale - 1)
        for first, shape in _shape_slips(ells).items()
        for second, scale in _SCALE_SLIPS.items()
    }
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] < 0.3 else "the header's names or `noise_included` are wrong"


_SCALE_SLIPS = {
    "": 1.0,
    "the values are dimensionless (set `temperature: T_CMB`)": FIRAS_TEMPERATURE_UK**-2,
    "the values are in K^2 (set `temperature: K`)": 1e-12,
    "the values are already in uK^2 (remove `temperature`)": FIRAS_TEMPERATURE_UK**2,
}


def _shape_slips(ells: Array) -> dict[str, Array | float]:
    return {
        "": 1.0,
        "the file holds D_l (set `units: Dl`)": dl_factor(ells),
        "the file holds C_l (set `units: Cl`)": 1 / dl_factor(ells),
        "a division by 2 pi is missing (divide the values)": 2 * np.pi,
        "the values were divided by 2 pi once too often (multiply them)": 1 / (2 * np.pi),
    }
