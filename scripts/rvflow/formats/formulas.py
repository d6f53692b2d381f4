"""Parses the formulas over annotations that define masks and weights. None is ever executed."""

import ast

LONGEST = 2000
FUNCTIONS = {"abs": (1, 1), "sqrt": (1, 1), "max": (2, LONGEST), "min": (2, LONGEST)}
ALLOWED = (
    *(ast.Expression, ast.Name, ast.Load, ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not),
    *(ast.USub, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Compare),
    *(ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
)
HELP = (
    "Write it from annotations, numbers, + - * /, < <= > >= == !=, and, or, not, abs, sqrt, max and "
    "min. Put a name with other signs in quotes"
)


def parse_formula(text: str) -> ast.expr:
    """Return a formula's syntax tree, or raise a ValueError if any of it is not allowed."""
    if len(text) > LONGEST:
        raise ValueError(f"a formula is longer than {LONGEST:,} characters. Shorten it")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError):
        raise ValueError(f"'{text}' is no formula. {HELP}") from None
    if not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(f"'{text}' is no formula. {HELP}")
    return tree.body


def names_in(*formulas: str) -> list[str]:
    """Return the names of the annotations that the formulas use, each once."""
    names = []
    for text in formulas:
        nodes = list(ast.walk(parse_formula(text)))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        names += [name for node in nodes if node not in called and (name := name_of(node))]
    return list(dict.fromkeys(names))


def name_of(node: ast.AST) -> str | None:
    """Return the name that a node stands for, whether bare or in quotes, or else None."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        fewest, most = FUNCTIONS.get(name_of(node.func) or "", (1, 0))
        return fewest <= len(node.args) <= most
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float, str) and node.value != ""
    return isinstance(node, ALLOWED)
