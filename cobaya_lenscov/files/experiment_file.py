"""Experiments from presets, files and mappings."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from ..core.boltzmann import changed_cosmology, default_settings
from ..core.experiment import (
    LARGEST_LMAX,
    Experiment,
    combined_noise,
    measured_multipoles,
    white_noise,
)
from ..core.spectra import Array, dl_factor
from ..errors import LensCovError, unknown_name
from . import shipped
from .run_file import DEFAULT_EXPERIMENT, is_run, run_experiment
from .schema import Schema
from .spectra_tables import Units
from .tables import read_table
from .yaml_files import read_yaml

ExperimentLike = Experiment | str | PathLike[str] | Mapping[str, Any]


def _check_range(bounds: tuple[int, int]) -> tuple[int, int]:
    if not 2 <= bounds[0] <= bounds[1] <= LARGEST_LMAX:
        raise ValueError(f"give [lmin, lmax] with 2 <= lmin <= lmax <= {LARGEST_LMAX}")
    return bounds


_Range = Annotated[tuple[int, int], AfterValidator(_check_range)]


class _Ranges(Schema):
    TT: _Range | None = None
    TE: _Range | None = None
    EE: _Range | None = None
    BB: _Range | None = None

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give at least one spectrum, as in {TT: [2, 3000]}")
        return self


class _WhiteNoise(Schema):
    uk_arcmin: float = Field(ge=0)
    beam_fwhm_arcmin: float = Field(ge=0)

    def at(self, ells: Array, folder: Path) -> Array:
        return white_noise(ells, self.uk_arcmin, self.beam_fwhm_arcmin)


class _FileNoise(Schema):
    file: Path
    column: int | str
    units: Units

    def at(self, ells: Array, folder: Path) -> Array:
        table = read_table(folder / self.file.expanduser())
        noise = table.at_multipoles(self.column, ells)
        if len(ells) > 1 and np.array_equal(noise, ells):
            raise LensCovError(f"Column {self.column} of {table.path} is l. Choose the noise's.")
        if (bad := ells[noise <= 0]).size:
            raise LensCovError(
                f"{table.path} has zero or negative noise at l = {bad[0]}. Narrow the range "
                "under `spectra` to the multipoles that the file really covers."
            )
        return noise / dl_factor(ells) if self.units == "Dl" else noise


def _channel_kind(given: Any) -> str:
    keys = {str(key).lower() for key in given} if isinstance(given, Mapping) else set()
    return "from a file" if keys & set(_FileNoise.model_fields) else "white noise"


_Channels = Annotated[
    list[
        Annotated[
            Annotated[_WhiteNoise, Tag("white noise")] | Annotated[_FileNoise, Tag("from a file")],
            Discriminator(_channel_kind),
        ]
    ],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
    Field(min_length=1),
]


class _Noise(Schema):
    T: _Channels | None = None
    P: _Channels | None = None
    E: _Channels | None = None
    B: _Channels | None = None

    @model_validator(mode="after")
    def _one_polarisation(self) -> Self:
        if self.P and (self.E or self.B):
            raise ValueError("give P, or else E and B, but not both")
        return self


class _ExperimentFile(Schema):
    fsky: float = Field(gt=0, le=1)
    spectra: _Ranges
    noise: _Noise
    fiducial: dict[str, float] = {}
    camb: dict[str, Any] = {}


def load_experiment(source: ExperimentLike = DEFAULT_EXPERIMENT) -> Experiment:
    """The experiment in a preset's name, a YAML file, a Cobaya run's YAML or a mapping."""
    if isinstance(source, Experiment):
        return source
    if not isinstance(source, str | PathLike):
        return _build(_ExperimentFile.parse(source, "experiment"), Path())
    path = experiment_path(source)
    content = read_yaml(path)
    if is_run(content):
        return load_experiment(run_experiment(content))
    return _build(_ExperimentFile.parse(content, str(path)), path.parent)


def experiment_path(source: str | PathLike[str]) -> Path:
    """The file that a preset's name or a path stands for."""
    presets = {path.stem: path for path in shipped.PRESETS.glob("*.yaml")}
    path = presets.get(str(source).lower(), Path(source).expanduser())
    if not path.suffix and not path.is_file():
        raise LensCovError(f"{unknown_name('experiment', source, presets)} Or give a YAML file.")
    return path


def _build(description: _ExperimentFile, folder: Path) -> Experiment:
    ranges = {name.lower(): bounds for name, bounds in description.spectra if bounds}
    lmax = max(high for _, high in ranges.values())
    noise = {name: np.zeros(lmax + 1) for name in ("tt", "te", "ee", "bb")}
    given = description.noise
    for field, channels in (("t", given.T), ("e", given.E or given.P), ("b", given.B or given.P)):
        ells = measured_multipoles(ranges, field)
        if not ells.size:
            continue
        if not channels:
            raise LensCovError(
                f"The experiment's spectra involve {field.upper()}, but `noise` has no entry for "
                "it. Give T, and P or else E and B; `uk_arcmin: 0` means no noise."
            )
        noise[2 * field][ells] = combined_noise([channel.at(ells, folder) for channel in channels])
    settings = default_settings(lmax, description.camb)
    fiducial = changed_cosmology(description.fiducial, settings)
    return Experiment(description.fsky, ranges, noise, fiducial, settings)
