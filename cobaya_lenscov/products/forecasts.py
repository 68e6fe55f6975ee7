"""Fisher forecasts."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..core.forecast import Forecast
from ..core.lens_components import DEFAULT_COUNT
from ..core.parameters import LCDM, MODELS, theta_index, theta_names
from ..errors import LensCovError, unknown_name
from ..files.experiment_file import ExperimentLike, load_experiment
from .linear_models import linear_model
from .theory import expressed_in, theory


def model_parameters(model: str | Sequence[str], components: int = DEFAULT_COUNT) -> list[str]:
    """The parameters of a model's name, or of a list such as ``lcdm,nnu,omk``."""
    if isinstance(model, str) and model.lower() in MODELS:
        thetas = theta_names(components) if model.lower() == "pcs" else ()
        return [*MODELS[model.lower()], *thetas]
    listed = [name.strip() for name in (model.split(",") if isinstance(model, str) else model)]
    expanded = (LCDM if name.lower() == "lcdm" else (name,) for name in listed if name)
    return list(dict.fromkeys(name for names in expanded for name in names))


def forecast(
    experiment: ExperimentLike,
    model: str | Sequence[str] = "lcdm",
    *,
    priors: Mapping[str, float] | None = None,
    fixed: Collection[str] = (),
    marginalised: Collection[str] = (),
    components: int = DEFAULT_COUNT,
) -> Forecast:
    """The forecast for lcdm, mnu, w, pcs (with `components` Theta), or any CAMB parameters.

    `priors` are standard deviations. `fixed` parameters stay at their fiducial values;
    `marginalised` ones vary, but are left out of the results, M included.
    """
    setup = load_experiment(experiment)
    names = model_parameters(model, components)
    for name in (*fixed, *marginalised):
        if name not in names:
            raise unknown_name("parameter of this model", name, names)
    varied = [name for name in names if name not in fixed]
    reported = tuple(name for name in varied if name not in marginalised)
    if not reported:
        raise LensCovError("No parameter is left to forecast. Fix or marginalise fewer.")
    cosmological = [name for name in names if not theta_index(name)]
    values = expressed_in(cosmological, setup.fiducial, setup.settings)
    fiducial = np.array([values.get(name, 0.0) for name in reported])
    linear = linear_model(setup, varied, priors or {}, fixed)
    return Forecast(reported, fiducial, linear, setup.layout(), theory(setup).lensed)
