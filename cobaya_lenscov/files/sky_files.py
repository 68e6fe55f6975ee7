"""Files of skies: one sky in each as `lenscov simulate` writes them, or many in one."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..core.skies import Skies
from ..errors import LensCovError
from . import archive, shipped
from .cache import fingerprint

_PATTERN = "sky_*.npz"


def sky_path(folder: Path, number: int) -> Path:
    """The file of one sky."""
    return folder / _PATTERN.replace("*", f"{number:04d}")


def sky_paths(folder: Path) -> list[Path]:
    """The finished skies in a folder."""
    return sorted(folder.glob(_PATTERN))


def load_skies(source: str | PathLike[str]) -> Skies:
    """The skies in a file, in a folder, or shipped under a name such as ``cmb_s4_skies``."""
    path = shipped.resolve(source)
    if not path.is_dir():
        return archive.load(path, Skies)
    if not (paths := sky_paths(path)):
        raise LensCovError(f"{path} holds no skies. `lenscov simulate -o {path}` makes some.")
    return joined([archive.load(file, Skies) for file in paths])


def recipe(skies: Skies) -> str:
    """A fingerprint of what made the skies, which a whole batch shares."""
    truth, remapping = skies.truth, skies.remapping
    return fingerprint(
        [
            [skies.origin, skies.fsky, skies.ranges, skies.noise, skies.seed, skies.fixed_streams],
            truth and [truth.cosmology, truth.settings, truth.camb_version],
            remapping and [replace(remapping, correction=None), remapping.correction is None],
        ]
    )


def joined(parts: Sequence[Skies]) -> Skies:
    """Skies of one batch as one object, in the order of their numbers."""
    if len({recipe(part) for part in parts}) > 1:
        raise LensCovError("These skies come from different batches. Keep one batch in a folder.")
    parts = sorted(parts, key=lambda part: part.numbers)
    potentials = [part.potentials for part in parts if part.potentials is not None]
    return replace(
        parts[0],
        numbers=tuple(number for part in parts for number in part.numbers),
        spectra={name: np.vstack([p.spectra[name] for p in parts]) for name in parts[0].spectra},
        potentials=np.vstack(potentials) if potentials else None,
    )
