"""The declaration of the burden and SKAT tests as REGENIE runs them."""

from collections.abc import Iterator
from typing import Any

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.methods.burden_skat import masks_in_words
from rvflow.config.prose import REGENIE_PAPER


class Method(Declaration):
    """REGENIE's gene-based tests, with the settings under `burden_skat`."""

    label, colour, rank = "Burden/SKAT in REGENIE", "orange", 50
    references = REGENIE_PAPER
    runs_in_regenie = True

    def validate(self, chosen: Any) -> None:
        if chosen.burden_skat.weights:
            raise ValueError(f"{self.name} takes no `burden_skat.weights`. Remove either")

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        masks = masks_in_words(record)
        yield f"REGENIE's gene-based tests (Mbatchou et al. 2021) were run on the masks {masks}."
