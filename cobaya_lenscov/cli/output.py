"""What commands print."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any


def show(as_json: bool, content: Mapping[str, Any], *parts: Any) -> None:
    """Print `content` as JSON, or else the `parts`: text, and tables. Only the first rank does."""
    from ..parallel import rank_and_size

    if rank_and_size()[0] > 0:
        return
    if as_json:
        print(json.dumps(content, indent=1, default=lambda value: value.tolist()))
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, width=1000)
    for part in parts:
        console.print(part)


def table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Any:
    """A table for `show`, with numbers to four digits."""
    from rich import box
    from rich.table import Table

    result = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        result.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    return result


def with_error(value: float, error: float) -> str:
    """A value to the digits that three of its error's call for."""
    decimals = max(0, 2 - int(f"{error:.2e}".partition("e")[2]))
    return f"{value:.{decimals}f} +- {error:.{decimals}f}"


def combination(names: Sequence[str], weights: Iterable[float]) -> str:
    """A linear combination, written out."""
    terms = (f"{weight:+.3g} {name}" for name, weight in zip(names, weights, strict=True))
    return " ".join(terms)


def wrote(*paths: Path) -> None:
    """Say on standard error which files were written."""
    for path in paths:
        print(f"Wrote {path}", file=sys.stderr)


def write_figure(figure: Any, path: Path, force: bool) -> None:
    """Save a figure, and say so."""
    from ..plots.figures import save_figure

    save_figure(figure, path, overwrite=force)
    wrote(path)
