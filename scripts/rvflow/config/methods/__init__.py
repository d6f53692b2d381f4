"""The association methods. Each module here declares the method of its name, as the class `Method`."""

from importlib import import_module
from pkgutil import iter_modules

from rvflow.config.declaration import Declaration

REGENIE_SCORES, REGENIE_SETS = "regenie_deeprvat", "regenie_burden_skat"


def _find_methods() -> dict[str, Declaration]:
    names = sorted(module.name for module in iter_modules(__path__))
    methods = [import_module(f"{__name__}.{name}").Method(name) for name in names]
    return {method.name: method for method in sorted(methods, key=lambda method: method.rank)}


METHODS = _find_methods()
# The methods that rvflow runs itself, by what they test.
MASK_METHODS = [name for name, method in METHODS.items() if method.tests_masks]
SCORE_METHODS = [
    name for name, method in METHODS.items() if method.tests_scores and not method.runs_in_regenie
]
