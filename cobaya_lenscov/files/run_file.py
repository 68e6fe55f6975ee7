"""What a Cobaya run's input says about its experiment, model and priors."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import LensCovError
from .yaml_files import read_yaml

PACKAGE_PREFIX = "cobaya_lenscov."
DEFAULT_EXPERIMENT = "cmb_s4"

RunInfo = Mapping[str, Any]


def is_run(content: Any) -> bool:
    """Whether a YAML file's content is a Cobaya run."""
    return isinstance(content, Mapping) and "likelihood" in content


def read_run(source: str | PathLike[str]) -> RunInfo | None:
    """The Cobaya run in `source`, if it is a file that holds one."""
    content = read_yaml(Path(source)) if Path(source).is_file() else None
    return content if is_run(content) else None


def components(run: RunInfo, block: str) -> dict[str, Mapping[str, Any]]:
    """The options of this package's components in a block, by class name."""
    found = {}
    for name, options in (run.get(block) or {}).items():
        given = options if isinstance(options, Mapping) else {}
        class_name = str(given.get("class") or name)
        if class_name.startswith(PACKAGE_PREFIX):
            found[class_name.rpartition(".")[2]] = given
    return found


def run_experiment(run: RunInfo) -> Any:
    """The `experiment` option of the run's likelihood, or else of its theories."""
    ours = [*components(run, "likelihood").values(), *components(run, "theory").values()]
    if not ours:
        raise LensCovError("That run has no cobaya_lenscov component, so it names no experiment.")
    return next((o["experiment"] for o in ours if o.get("experiment")), DEFAULT_EXPERIMENT)


def sampled_priors(params: Mapping[str, Any]) -> dict[str, Any]:
    """The prior of each sampled parameter in a `params` block."""
    return {
        name: info["prior"] if isinstance(info, Mapping) else list(info)
        for name, info in params.items()
        if isinstance(info, list | tuple) or (isinstance(info, Mapping) and "prior" in info)
    }


def normal_priors(params: Mapping[str, Any]) -> dict[str, float]:
    """The standard deviation of each normal prior in a `params` block."""
    return {
        name: float(prior.get("scale", 1))
        for name, prior in sampled_priors(params).items()
        if isinstance(prior, Mapping) and prior.get("dist") == "norm"
    }


def model_of(varied: Collection[str]) -> str:
    """The model whose parameters beyond LCDM are among `varied`."""
    extras = [name for name in ("mnu", "w") if name in varied]
    if len(extras) > 1:
        raise LensCovError("No emulator varies both mnu and w. Fix one, or use `camb` as theory.")
    return extras[0] if extras else "pcs" if "Theta1" in varied else "lcdm"
