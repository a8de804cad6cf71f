"""Examples written out again for the peers. Each formula takes a vector of JAX, or a NumPy array of SymPy symbols."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from common import EXAMPLES


@dataclass(frozen=True)
class Problem:
    name: str
    dim: int
    beta: float
    energy: Callable[[Any], Any]
    cost: Callable[[Any], Any]


ROTATION = np.loadtxt(EXAMPLES / "rotated_wells_R.csv", delimiter=",")


def rotated_energy(x: Any) -> Any:
    y = ROTATION @ x
    return ((y[::2] ** 2 - 1) ** 2 / 2 + (y[1::2] - y[::2] / 2) ** 2).sum()


def rotated_cost(x: Any) -> Any:
    y = ROTATION @ x
    return ((y[::2] * y[1::2] - 0.5) ** 2 + y[::2] / 2).sum()


RING = Problem("ring", 2, 1.0, lambda x: ((x**2).sum() - 25) * (x**2).sum(), lambda x: 2 * x[0])
OPINION = Problem(
    "opinion",
    10,
    1.0,
    lambda x: ((x[1:] - x[:-1]) ** 2).sum() / 4 + (x**2).sum() / 10,
    lambda x: ((x**2 - 1) ** 2).sum(),
)
ROTATED_WELLS = Problem("rotated_wells", 10, 1.5, rotated_energy, rotated_cost)
PHI4_CHAIN = Problem(
    "phi4_chain",
    50,
    1.0,
    lambda x: ((x**2 - 1) ** 2).sum() / 4 + ((x[1:] - x[:-1]) ** 2).sum() / 4,
    lambda x: ((x - 1) ** 2).sum() / 2,
)
