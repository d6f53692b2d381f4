"""The settings of the burden and SKAT tests."""

from dataclasses import dataclass
from typing import Literal

from rvflow.config.settings import check_distinct, setting
from rvflow.formats.columns import MISSENSE, PLOF
from rvflow.formats.formulas import names_in

BurdenSkatTest = Literal["burden", "burden_max", "skat", "skato", "acatv", "acato"]


@dataclass(frozen=True)
class BurdenSkatSettings:
    tests: tuple[BurdenSkatTest, ...] = setting(
        ("burden", "skat"), "Any of burden, burden_max, skat, skato, acatv and acato", min_length=1
    )
    masks: dict[str, str] = setting(
        {"plof": PLOF, "missense": MISSENSE}, "By name, a formula for its variants", min_length=1
    )
    weights: dict[str, str] = setting({}, "By mask, a formula that multiplies the Beta weights")
    beta: tuple[float, float] = setting((1, 25), "The shape of the MAF weights; [1, 1] is flat")
    max_mafs: tuple[float, ...] = setting(
        (), "Test each mask below each of these MAFs, in place of `variants.max_maf`"
    )
    collapse_mac: int = setting(
        10, "SKAT merges variants with at most this minor allele count; 0 merges none", ge=0
    )
    min_eaf: float = setting(
        50.0, "Test a mask whose summed frequency times samples (or cases) is at least this", ge=0
    )

    def __post_init__(self) -> None:
        names_in(*self.masks.values(), *self.weights.values())
        check_distinct(tests=self.tests, max_mafs=self.max_mafs)
        if strays := [name for name in self.weights if name not in self.masks]:
            raise ValueError(f"'{strays[0]}' is under weights, but not under masks. Add it there")
        if not all(0 < maf <= 0.5 for maf in self.max_mafs):
            raise ValueError("each of max_mafs must be above 0 and at most 0.5. Write 1% as 0.01")
        if not all(0 < shape <= 100 for shape in self.beta):
            raise ValueError("both numbers of beta must be above 0 and at most 100")
