"""An experiment's covariance."""

from ..core.boltzmann import Prediction
from ..core.covariance import Covariance, Modes
from ..core.covariance_model import gaussian_base, lensing_terms
from ..core.experiment import Experiment
from ..errors import LensCovError
from ..files.cache import cached
from ..files.experiment_file import ExperimentLike, load_experiment
from .theory import theory


def covariance(experiment: ExperimentLike, *, lensing: bool = True, lowest: int = 2) -> Covariance:
    """The covariance (eq. 2) of ``experiment.layout(lowest)`` at the fiducial model.

    Without `lensing` it is the Gaussian part alone.
    """
    setup = load_experiment(experiment)
    return covariance_at(setup, theory(setup), lensing=lensing, lowest=lowest)


def covariance_at(
    experiment: Experiment, model: Prediction, *, lensing: bool = True, lowest: int = 2
) -> Covariance:
    """The covariance for given spectra."""
    layout, fsky = experiment.layout(lowest), experiment.fsky
    if not layout.blocks:
        raise LensCovError(f"The experiment measures nothing from l = {lowest} up.")
    base = gaussian_base(layout, experiment.with_noise(model.lensed), fsky)
    if not lensing:
        return Covariance(base, Modes.of([], base))

    def modes() -> Modes:
        terms = lensing_terms(layout, model.unlensed, model.potential, fsky)
        return Modes.of(list(terms.values()), base)

    return Covariance(base, cached(Modes, [experiment, model, lowest], modes))
