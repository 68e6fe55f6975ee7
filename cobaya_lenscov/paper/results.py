"""What each figure's function returns, and the list of those functions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from .study import Run, Study


@dataclass(frozen=True)
class Number:
    """A number that the paper quotes, or that tests a figure, beside ours."""

    quantity: str
    paper: float | None
    ours: float
    uncertainty: float | None = None  # from the finite number of skies or samples
    note: str = ""  # why ours may differ
    rounding: float = 0.05  # the relative precision of the paper's value
    at_most: bool = False  # whether the paper's value is an upper limit

    @property
    def differs(self) -> bool:
        """Whether the gap exceeds twice our uncertainty, plus the paper's rounding."""
        if self.paper is None:
            return False
        gap = self.ours - self.paper
        allowed = 2 * (self.uncertainty or 0) + self.rounding * abs(self.paper)
        return (gap if self.at_most else abs(gap)) > allowed


@dataclass(frozen=True)
class Result:
    """One figure."""

    figure: Figure
    caption: str
    numbers: Sequence[Number] = ()


Maker = Callable[[Study], Result]
Needs = Callable[[Study], Iterable[Run]]

FIGURES: dict[int, tuple[Maker, Needs]] = {}


def figure(number: int, needs: Needs = lambda study: ()) -> Callable[[Maker], Maker]:
    """Register a figure's function, with the chains that it reads."""

    def register(maker: Maker) -> Maker:
        FIGURES[number] = maker, needs
        return maker

    return register
