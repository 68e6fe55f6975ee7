"""The covariance done the obvious way, from CAMB's own derivatives: a baseline and an oracle."""

import numpy as np
from camb import correlations

CAMB_ORDER = ("tt", "ee", "bb", "te")


def camb_inputs(model):
    """Unlensed D_l in CAMB's columns, and [L(L+1)]^2 C_L / 2pi."""
    ell = np.arange(len(model.potential))
    factor = ell * (ell + 1.0) / (2 * np.pi)
    spectra = np.column_stack([model.unlensed[name] * factor for name in CAMB_ORDER])
    return spectra, model.potential * factor * ell * (ell + 1.0)


def camb_derivatives(model, lmax, **options):
    """Raw dC_l / d ln C_L^phiphi by spectrum, and dC_l / dC_L by (lensed, unlensed) spectrum."""
    spectra, potential = camb_inputs(model)
    ell = np.maximum(np.arange(len(potential)), 1)
    factor = ell * (ell + 1.0) / (2 * np.pi)
    rows = factor[: lmax + 1, None]
    table = correlations.lensed_cl_derivatives(spectra, potential, **options)
    by_potential = {name: table[i, : lmax + 1] / rows for i, name in enumerate(CAMB_ORDER)}
    table = correlations.lensed_cl_derivative_unlensed(potential, **options)
    sources = {"tt": "tt", "ee": "ee", "bb": "ee", "te": "te"}
    by_unlensed = {
        (name, sources[name]): table[i, : lmax + 1] * factor / rows
        for i, name in enumerate(CAMB_ORDER)
    }
    return by_potential, by_unlensed


def dense_covariance(experiment, model, derivatives=None):
    """Eqs. 2-7 written out, for an experiment that has all four spectra from l = 2 to its lmax."""
    lmax, names = experiment.lmax, list(experiment.ranges)
    by_potential, by_unlensed = derivatives or camb_derivatives(model, lmax)
    modes = (2 * np.arange(len(model.potential)) + 1) * experiment.fsky

    def gaussian(spectra, xy, wz):
        def pair(a, b):
            return spectra.get(a + b, spectra.get(b + a, 0 * spectra["tt"]))

        (x, y), (w, z) = xy, wz
        return (pair(x, w) * pair(y, z) + pair(x, z) * pair(y, w)) / modes[: len(spectra["tt"])]

    response = np.vstack([by_potential[name][2:] for name in names]) * np.sqrt(2 / modes)
    matrix = response @ response.T
    size = lmax - 1
    block = {name: slice(i * size, (i + 1) * size) for i, name in enumerate(names)}
    observed, leakage = experiment.with_noise(model.lensed), by_unlensed["bb", "ee"][2:]
    for name in names:
        for other in names:
            matrix[block[name], block[other]] += np.diag(gaussian(observed, name, other)[2:])
        source = "ee" if name == "bb" else name
        own = by_unlensed[name, source] + (name != "bb") * np.eye(lmax + 1, len(modes))
        cross = own[2:] * gaussian(model.unlensed, source, "ee") @ leakage.T
        matrix[block[name], block["bb"]] += cross
        if name != "bb":
            matrix[block["bb"], block[name]] += cross.T
    return matrix
