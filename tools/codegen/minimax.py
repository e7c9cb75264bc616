"""Weighted minimax fits of polynomials and rational functions, with rounded coefficients."""

from collections.abc import Callable
from typing import NamedTuple

from mpmath import mp, mpf

Function = Callable[[mpf], mpf]
ITERATION_COUNT = 24


class Fit(NamedTuple):
    """Coefficients from the constant term up, and the maximum weighted error of the fit."""

    numerator: list[mpf]
    denominator: list[mpf]
    error: mpf


def round_to_precision(value: mpf, precision: int) -> mpf:
    """Round `value` to the nearest number with `precision` significand bits."""
    with mp.workprec(precision):
        return +mpf(value)


def get_chebyshev_nodes(low: mpf, high: mpf, count: int = 96) -> list[mpf]:
    """Return `count` Chebyshev nodes in [low, high], which are densest near the endpoints."""
    low, high = mpf(low), mpf(high)
    return [low + (high - low) * mp.sinpi((i + mpf(0.5)) / (2 * count)) ** 2 for i in range(count)]


def solve_least_squares(gram: list[list[mpf]], fixed: list[mpf]) -> list[mpf]:
    """Solve the normal equations with the leading unknowns set to `fixed`; return all unknowns.

    `gram` is the Gram matrix, with the right-hand side as its last column.
    """
    fixed_count = len(fixed)
    matrix = mp.matrix([row[fixed_count:-1] for row in gram[fixed_count:]])
    target = mp.matrix([row[-1] - mp.fdot(row[:fixed_count], fixed) for row in gram[fixed_count:]])
    return [*fixed, *mp.lu_solve(matrix, target)]


def fit_minimax(
    function: Function,
    weight: Function,
    points: list[mpf],
    precision: int,
    term_count: int,
    denominator_degree: int = 0,
) -> Fit:
    """Minimize the maximum of |weight * (approximation - function)| over `points`.

    The approximation has `term_count` numerator coefficients and a denominator of
    `denominator_degree` with the constant term 1. Lawson's algorithm (iteratively reweighted least
    squares) finds the coefficients, which are then rounded to `precision` bits.
    """
    values = [function(x) for x in points]
    weights = [abs(weight(x)) for x in points]
    samples = list(zip(points, values, weights, strict=True))
    columns = [[x**k for x in points] for k in range(term_count)]
    columns += [[-y * x**k for x, y, _ in samples] for k in range(1, denominator_degree + 1)]

    def evaluate_denominator(solution: list[mpf], x: mpf) -> mpf:
        return mp.polyval([*reversed(solution[term_count:]), 1], x)

    def compute_errors(solution: list[mpf]) -> list[mpf]:
        numerator = solution[:term_count][::-1]
        return [
            w * abs(mp.polyval(numerator, x) / evaluate_denominator(solution, x) - y)
            for x, y, w in samples
        ]

    solution = [mpf(0)] * len(columns)
    lawson_weights = [mpf(1)] * len(points)
    for iteration in range(ITERATION_COUNT):
        if iteration > 3:  # the first iterations only let the denominator converge
            lawson_weights = [
                e * error for e, error in zip(lawson_weights, compute_errors(solution), strict=True)
            ]
        max_weight = max(lawson_weights)
        scales = [
            e / max_weight * (w / evaluate_denominator(solution, x)) ** 2
            for e, (x, _, w) in zip(lawson_weights, samples, strict=True)
        ]
        scaled = [[s * c for s, c in zip(scales, column, strict=True)] for column in columns]
        gram = [[mp.fdot(row, column) for column in [*columns, values]] for row in scaled]
        solution = solve_least_squares(gram, [])

    # Round one coefficient at a time, and refit the rest to compensate for its rounding error.
    fixed: list[mpf] = []
    while len(fixed) < len(columns):
        fixed.append(round_to_precision(solve_least_squares(gram, fixed)[len(fixed)], precision))
    return Fit(fixed[:term_count], [mpf(1), *fixed[term_count:]], max(compute_errors(fixed)))
