"""Reading and writing YAML."""

from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode

from ..errors import LensCovError
from .tables import read_text


def read_yaml(path: Path) -> Any:
    """A YAML file as plain data. A Cobaya run is read as Cobaya reads it, with `!defaults`."""
    text = read_text(path)
    try:
        root = YAML(typ="safe").compose(text)
        if not isinstance(root, MappingNode) or "likelihood" not in (k.value for k, _ in root.value):
            return YAML(typ="safe").load(text)
    except YAMLError as error:
        raise LensCovError(f"{path} is not valid YAML: {error}") from error
    from cobaya.yaml import InputSyntaxError, yaml_load  # slow to import

    try:
        return yaml_load(text, file_name=str(path))
    except InputSyntaxError as error:
        raise LensCovError(str(error)) from error


def to_yaml(content: Mapping[str, Any], *, compact: bool = True) -> str:
    """YAML in the mapping's order. If `compact`, innermost collections take one line."""
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = None if compact else False
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 120
    stream = StringIO()
    writer.dump(content, stream)
    return stream.getvalue()
