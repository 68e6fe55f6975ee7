"""The paper's measures of a simulation's accuracy (Appendix A), and its band powers."""

import numpy as np

from ..core.skies import Skies
from ..core.spectra import Array, Spectra, dl_factor
from ..errors import LensCovError
from ..parallel import threads_per_rank
from . import harmonics, remapping


def interpolation_bias(
    unlensed: Spectra, ell: int = 3000, *, seed: int = 0, accuracy: float = remapping.ACCURACY
) -> float:
    """xi (eq. A1): the relative change of TT at `ell` when a sky is lensed by nothing.

    The sky is band-limited where the `unlensed` spectra end.
    """
    fields = harmonics.draw_unlensed(unlensed, harmonics.random_streams(seed, 0)["cmb"])
    before = fields["t"]
    after = remapping.lens_harmonics(
        fields, np.zeros_like(before), ell, threads=threads_per_rank(), accuracy=accuracy
    )["t"]
    return float(harmonics.power(after, after)[ell] / harmonics.power(before, before)[ell] - 1)


def band_powers(spectrum: Array, edges: Array) -> Array:
    """The mean D_l from each edge up to, but without, the next (eq. 8). l is the last axis."""
    ell = np.arange(edges[-1])
    sums = np.add.reduceat(spectrum[..., ell] * dl_factor(ell), edges[:-1], axis=-1)
    return sums / np.diff(edges)


def spectra_bias(skies: Skies, edges: Array) -> dict[str, Array]:
    """b_l (eq. A2) of each sky in bands between `edges`. TE is relative to sqrt(TT EE)."""
    if skies.truth is None:
        raise LensCovError("Only simulated skies have a true spectrum to compare with.")
    truth = skies.truth.lensed
    scales = {**truth, "te": np.sqrt(truth["tt"] * truth["ee"])}
    return {
        name: band_powers(signal - truth[name], edges) / band_powers(scales[name], edges)
        for name, signal in skies.signal.items()
    }
