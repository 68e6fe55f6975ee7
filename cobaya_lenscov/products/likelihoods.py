"""The likelihood of an experiment's data."""

from ..core.experiment import Experiment
from ..core.likelihood import ELL_BREAK, NormalLikelihood, SpectraLikelihood
from ..core.wishart import WishartLikelihood
from ..errors import LensCovError
from ..files.experiment_file import ExperimentLike, load_experiment
from .covariances import covariance
from .observations import NOISELESS_MOCK, DataLike, Observation, load_observation


def likelihood(
    experiment: ExperimentLike,
    data: DataLike = NOISELESS_MOCK,
    *,
    lensing: bool = True,
    ell_break: int = ELL_BREAK,
) -> SpectraLikelihood:
    """The likelihood of `LensCovCMB`, or without `lensing` that of `GaussCovCMB`."""
    setup = load_experiment(experiment)
    return likelihood_of(setup, load_observation(setup, data), lensing, ell_break)


def likelihood_of(
    experiment: Experiment, observation: Observation, lensing: bool, ell_break: int
) -> SpectraLikelihood:
    """The likelihood of data that are already loaded."""
    if not isinstance(ell_break, int) or ell_break < 2:
        raise LensCovError(
            f"`ell_break` is {ell_break!r}, but must be a whole number from 2 up. The paper's is 30."
        )
    parts: list[WishartLikelihood | NormalLikelihood] = []
    if any(low < ell_break for low, _ in experiment.ranges.values()):
        parts.append(WishartLikelihood(experiment, observation.signal, ell_break))
    if (layout := experiment.layout(ell_break)).blocks:
        matrix = covariance(experiment, lensing=lensing, lowest=ell_break)
        parts.append(NormalLikelihood(layout, layout.apply(observation.signal), matrix))
    return SpectraLikelihood(tuple(parts))
