"""Masks and weights: their formulas, worked out for a gene's variants."""

import ast
from collections.abc import Mapping
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import beta as beta_function

from rvflow.formats.formulas import name_of, parse_formula

OPERATIONS: dict[Any, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: lambda a, b: (a < b) | (a > b)},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, "max": np.fmax, "min": np.fmin},
    **{"abs": np.abs, "sqrt": np.sqrt},
}
_parsed = cache(parse_formula)


def evaluate(formula: str, columns: Mapping[str, Any]) -> np.ndarray:
    """Return a formula's value for each variant, from `columns` of annotations that include MAF.

    The value is NaN where it is unknown or undefined. A comparison with an unknown value gives 0.
    """
    with np.errstate(all="ignore"):
        values = _value(_parsed(formula), columns) + np.zeros(len(columns["MAF"]))
    return np.where(np.isfinite(values), values, np.nan)


def holds(formula: str, columns: Mapping[str, Any]) -> np.ndarray:
    """Say for each variant whether a formula is true, which means above 0. An unknown is false."""
    return evaluate(formula, columns) > 0


def _value(node: ast.AST, columns: Mapping[str, Any]) -> Any:
    if name := name_of(node):
        return np.asarray(columns[name], float)
    match node:
        case ast.BoolOp(op, parts):
            return 1.0 * reduce(OPERATIONS[type(op)], (_value(p, columns) > 0 for p in parts))
        case ast.UnaryOp(ast.Not(), part):
            return 1.0 - (_value(part, columns) > 0)
        case ast.UnaryOp(_, part):
            return -_value(part, columns)
        case ast.BinOp(left, op, right):
            return OPERATIONS[type(op)](_value(left, columns), _value(right, columns))
        case ast.Compare(first, ops, others):
            sides = pairwise(_value(part, columns) for part in (first, *others))
            steps = (OPERATIONS[type(op)](*_tied(*two)) for op, two in zip(ops, sides, strict=True))
            return 1.0 * reduce(np.logical_and, steps)
        case ast.Call(function, parts):
            operation, values = OPERATIONS[name_of(function)], [_value(p, columns) for p in parts]
            return reduce(operation, values) if len(values) > 1 else operation(*values)
    return np.float64(ast.literal_eval(node))


def _tied(a: Any, b: Any) -> tuple[Any, Any]:
    """Return both sides of a comparison, made equal where they differ only by rounding.

    Annotations are stored in single precision, where 0.1 is not quite the 0.1 of a formula.
    """
    gap = np.abs(a - b)
    return a, np.where(gap < np.minimum(3e-7 * np.abs(a), 0.5), a, b)


def with_unknown_as_mean(weights: np.ndarray) -> np.ndarray:
    """Replace each NaN by the mean of the known weights, or by 1 if none is known.

    An unknown annotation does not mean that a variant is benign.
    """
    known = ~np.isnan(weights)
    return np.where(known, weights, weights[known].mean() if known.any() else 1.0)


def beta_weights(frequency: np.ndarray, shape: tuple[float, float]) -> np.ndarray:
    """Return the Beta density at each variant's MAF, or 0 for a variant that no one carries."""
    maf = np.maximum(np.minimum(frequency, 1 - frequency), 1e-12)
    density = maf ** (shape[0] - 1) * (1 - maf) ** (shape[1] - 1) / beta_function(*shape)
    return density * (frequency > 0)
