"""The covariance of lensed spectra (Motloch & Hu 2017, eqs. 2-7). Every term scales as 1/fsky."""

from itertools import product

import numpy as np
from scipy import sparse

from ..errors import LensCovError
from .covariance import Base, Term
from .layout import DataLayout
from .lensing import LensingOperator
from .spectra import Array, Spectra, gaussian_covariance


def gaussian_base(layout: DataLayout, expected: Spectra, fsky: float) -> Base:
    """The Gaussian part (eq. 3), from spectra that include noise: one small block at each l."""
    count = len(layout.blocks)
    row_at = np.full((layout.lmax + 1, count), -1)  # -1 where a spectrum is not measured
    matrices = np.empty((layout.lmax + 1, count, count))
    for index, (block, rows) in enumerate(zip(layout.blocks, layout.rows, strict=True)):
        row_at[block.ells, index] = np.arange(rows.start, rows.stop)
    for (i, first), (j, second) in product(enumerate(layout.blocks), repeat=2):
        covariance = gaussian_covariance(expected, first.spectrum, second.spectrum)
        matrices[:, i, j] = covariance[: layout.lmax + 1] / fsky
    rows_of, columns_of = np.broadcast_arrays(row_at[:, :, None], row_at[:, None, :])
    measured = (rows_of >= 0) & (columns_of >= 0)
    try:
        factors = np.linalg.cholesky(np.where(measured, matrices, np.eye(count)))
    except np.linalg.LinAlgError as error:
        raise LensCovError(
            "The Gaussian covariance is not positive definite. With noise, TT, EE and BB must be "
            "positive, and TE^2 below TT EE: check the fiducial spectra and the noise."
        ) from error

    def scatter(blocks: Array) -> sparse.csr_array:
        kept = measured & (np.tril(blocks) != 0)
        positions = (rows_of[kept].astype(np.int32), columns_of[kept].astype(np.int32))
        return sparse.csr_array((blocks[kept], positions), shape=(layout.size, layout.size))

    return Base(scatter(factors), scatter(np.linalg.inv(factors)))


def potential_response(
    layout: DataLayout, operator: LensingOperator, unlensed: Spectra, potential: Array
) -> tuple[Array, Array]:
    """Thin factors of d(data vector) / d ln C_L^phiphi."""
    derivative = operator.potential_derivative(unlensed, potential)
    left = layout.apply({name: matrix.left for name, matrix in derivative.items()})
    return left, derivative["tt"].right


def lens_variance(lmax: int, fsky: float) -> Array:
    """Sample variance of ln C_L^phiphi."""
    return 2 / ((2 * np.arange(lmax + 1) + 1) * fsky)


def lens_variance_term(
    layout: DataLayout, operator: LensingOperator, unlensed: Spectra, potential: Array, fsky: float
) -> Term:
    """Correlations from the sample variance of the lenses (eq. 6)."""
    left, right = potential_response(layout, operator, unlensed, potential)
    root = np.linalg.qr((right * np.sqrt(lens_variance(operator.input_lmax, fsky))).T, mode="r")
    return Term(left @ root.T, np.ones(len(root)))


def unlensed_variance_term(
    layout: DataLayout, operator: LensingOperator, unlensed: Spectra, potential: Array, fsky: float
) -> Term:
    """Correlations with BB from the sample variance of unlensed E (eq. 7).

    It is ``P Q^T + Q P^T``. Q is BB's response to the modes of unlensed EE that it feels, and P
    is each spectrum's. P's BB rows are Q/2, so that the BB block counts once.
    """
    if all(block.spectrum != "bb" for block in layout.blocks):
        return Term(np.zeros((layout.size, 0)), np.zeros(0))
    scatter = np.sqrt(gaussian_covariance(unlensed, "ee", "ee") / fsky)
    leakage = operator.unlensed_derivative(potential, "bb", "ee")
    modes, root = np.linalg.qr((leakage.right * scatter).T)
    bb_response = leakage.left @ root.T

    responses = {"bb": bb_response / 2}
    for name in {block.spectrum for block in layout.blocks} - {"bb"}:
        shared = gaussian_covariance(unlensed, name, "ee") / fsky
        change = np.divide(shared, scatter, out=np.zeros_like(shared), where=scatter > 0)
        changes = change[:, None] * modes
        smoothing = operator.unlensed_derivative(potential, name, name)
        responses[name] = changes[: operator.lmax + 1] + smoothing.left @ (smoothing.right @ changes)

    p = layout.apply(responses)
    q = layout.apply({name: bb_response * (name == "bb") for name in responses})
    return Term(np.hstack([p + q, p - q]) / np.sqrt(2), np.repeat([1.0, -1.0], len(root)))


def lensing_terms(
    layout: DataLayout, unlensed: Spectra, potential: Array, fsky: float
) -> dict[str, Term]:
    """The non-Gaussian terms (eq. 5), for inputs band-limited where their arrays end."""
    operator = LensingOperator(len(potential) - 1, layout.lmax)
    return {
        "lens_variance": lens_variance_term(layout, operator, unlensed, potential, fsky),
        "unlensed_variance": unlensed_variance_term(layout, operator, unlensed, potential, fsky),
    }
