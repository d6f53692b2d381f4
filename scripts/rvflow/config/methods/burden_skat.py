"""The declaration of the burden and SKAT tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import ACAT_PAPER, joined, paper
from rvflow.config.settings import check_distinct, setting
from rvflow.formats.columns import MISSENSE, PLOF
from rvflow.formats.formulas import names_in

BurdenSkatTest = Literal["burden", "burden_max", "skat", "skato", "acatv", "acato"]
TESTS_IN_WORDS = {
    "burden": "a burden test",
    "burden_max": "a burden test of each person's largest weighted count",
    "skat": "SKAT (Wu et al. 2011)",
    "skato": "SKAT-O (Lee et al. 2012)",
    "acatv": "ACAT-V (Liu et al. 2019)",
    "acato": "ACAT-O (Liu et al. 2019)",
}


@dataclass(frozen=True)
class BurdenSkatSettings:
    """The method `burden_skat` tests each mask of each gene. A mask is a class of variants, which
    you define by a formula of their annotations. The defaults are those of Clarke et al. 2024. [The
    page on methods](methods.md) explains the tests and the formulas.

        burden_skat:
          tests: [burden, skato]
          masks:
            plof: is_plof
            damaging: is_plof or alphamissense > 0.56
    """

    tests: tuple[BurdenSkatTest, ...] = setting(
        ("burden", "skat"),
        "The tests of each mask, from `burden`, `burden_max`, `skat`, `skato`, `acatv` and "
        "`acato`.",
        min_length=1,
    )
    masks: dict[str, str] = setting(
        {"plof": PLOF, "missense": MISSENSE},
        "The masks, each as `NAME: FORMULA`. A variant is in the mask if the formula is true for "
        "it. Your masks replace the default ones.",
        min_length=1,
    )
    weights: dict[str, str] = setting(
        {},
        "Further weights of the variants, each as `MASK: FORMULA`. The formula's value multiplies "
        "the weight from `beta`.",
    )
    beta: tuple[float, float] = setting(
        (1, 25),
        "The two parameters of the Beta density that weights a variant by its frequency. The "
        "default favours rarer variants, and `[1, 1]` weights all alike.",
    )
    max_mafs: tuple[float, ...] = setting(
        (),
        "Limits on the minor allele frequency, such as `[0.01, 0.001]`. Each mask is tested once "
        "below each limit, and `variants.max_maf` does not apply.",
    )
    collapse_mac: int = setting(
        10,
        "SKAT merges the variants with at most this minor allele count into one. If all of a "
        "mask's variants are merged, SKAT is a burden test. 0 merges none.",
        ge=0,
    )
    min_eaf: float = setting(
        50.0,
        "The expected allele frequency (EAF) filter. A mask is tested only if the sum of its "
        "variants' frequencies, times the number of people, is at least this. For a binary trait "
        "the number of cases is used.",
        ge=0,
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


class Method(Declaration):
    """Burden tests, SKAT and their combinations. They also choose DeepRVAT's seed genes."""

    label, colour, rank = "Burden/SKAT", "vermilion", 40
    references = (
        paper("Wu et al. 2011", "Am J Hum Genet 89:82", "10.1016/j.ajhg.2011.05.029")
        | paper("Lee et al. 2012", "Am J Hum Genet 91:224", "10.1016/j.ajhg.2012.06.007")
        | ACAT_PAPER
    )
    settings = BurdenSkatSettings
    relative_cost = 1

    def annotations_named(self, chosen: Any) -> list[str]:
        return names_in(*chosen.burden_skat.masks.values(), *chosen.burden_skat.weights.values())

    def n_tests(self, chosen: Any) -> int:
        settings = chosen.burden_skat
        return len(settings.masks) * max(len(settings.max_mafs), 1) * len(settings.tests)

    def was_run(self, record: SetRecord) -> bool:
        return super().was_run(record) or record.chose_seed_genes

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        settings = record.settings[self.name]
        tests = joined(TESTS_IN_WORDS[name] for name in settings["tests"])
        mafs = [f"{maf:g}" for maf in settings["max_mafs"]]
        cuts = f", each below a MAF of {joined(mafs)} instead" if mafs else ""
        weights = [f", times {rule} for {name}" for name, rule in settings["weights"].items()]
        yield (
            f"Burden/SKAT applied {tests} to the masks {masks_in_words(record)}{cuts}, with "
            f"Beta({settings['beta'][0]:g}, {settings['beta'][1]:g}) weights{''.join(weights)}."
        )
        if least := settings["min_eaf"]:
            yield (
                "A mask was tested if its summed frequency times the people, or the cases, was at "
                f"least {least:g}."
            )
        if (most := settings["collapse_mac"]) and {"skat", "skato", "acato"} & set(
            settings["tests"]
        ):
            yield f"SKAT merged the variants with a minor allele count of up to {most}."

    def filter_text(self, record: SetRecord) -> Iterator[str]:
        yield from ()  # `methods_text` has given the filter


def masks_in_words(record: SetRecord) -> str:
    """Return the name and formula of each mask under `burden_skat`, for a sentence."""
    masks = record.settings["burden_skat"]["masks"]
    return joined(f"{name} ({formula})" for name, formula in masks.items())
