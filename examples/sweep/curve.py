"""Turns the JSON of a sweep over k, on standard input, into Lambda(k) and the rate function I(a).

The columns that begin with `known` are those of the Ornstein-Uhlenbeck process.
"""

import json
import math
import sys

FRICTION, BETA = 1.0, 2.0


def known_generating_function(k: float) -> float:
    return (FRICTION - math.sqrt(FRICTION**2 - 2 * k / BETA)) / 2


def known_rate(a: float) -> float:
    return (2 * BETA * FRICTION * a - 1) ** 2 / (8 * BETA * a)


def read(text: str) -> list[tuple[float, float]]:
    """Each k with its Lambda, from JSON objects that follow one another."""
    points = []
    while text := text.lstrip():
        result, end = json.JSONDecoder().raw_decode(text)
        points.append((float(result["set"]["k"]), -BETA * result["cost_rate"]["estimate"]))
        text = text[end:]
    return sorted(points)


def main() -> None:
    points = read(sys.stdin.read())
    print("k,Lambda,known_Lambda,a,I,known_I")
    for before, (k, here), after in zip(points, points[1:], points[2:], strict=False):
        # The Legendre transform: the slope at k is the average a that k makes typical.
        a = (after[1] - before[1]) / (after[0] - before[0])
        print(k, here, known_generating_function(k), a, k * a - here, known_rate(a), sep=",")


if __name__ == "__main__":
    main()
