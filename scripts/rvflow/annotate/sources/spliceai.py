"""Looks up Illumina's precomputed SpliceAI scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import ALLELE, OURS, Lookup, info_field
from rvflow.annotate.score_files import ScoreFile, extract, info_values
from rvflow.annotate.source import Genome
from rvflow.formats.columns import SPLICEAI
from rvflow.formats.genomes.gene_ids import unversioned
from rvflow.formats.tables.reader import Table
from rvflow.runtime.errors import InputError

KEY = "SpliceAI"
SCORES = ["DS_AG", "DS_AL", "DS_DG", "DS_DL"]
ENTRY = "^" + r"\|".join(rf"(?P<{name}>[^|]*)" for name in ["allele", "symbol", *SCORES])


class SpliceAiScores(Lookup):
    """A source of the largest of the four delta scores that are listed under the gene's symbol.

    The table `symbols` maps the files' older symbols to gene IDs.
    """

    columns = (SPLICEAI,)

    def __init__(self, genome: Genome, files: Sequence[Path], symbols: Path | None) -> None:
        super().__init__(genome, files)
        self._former = _read_symbols(symbols) if symbols else []

    def fields(self, file: ScoreFile) -> list[str]:
        return [info_field(file, KEY), file.need("alt")]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        info, alts = self.fields(file)
        found = found.assign(entry=info_values(found[info], KEY)).dropna(subset="entry")
        if found["entry"].str.contains(",", regex=False).any():
            found = found.assign(entry=found["entry"].str.split(",")).explode("entry")
        parts = extract(found["entry"].astype("str"), ENTRY)
        if (odd := parts["symbol"].isna() & (found["entry"] != ".")).any():
            line = found[odd.to_numpy()].iloc[0]
            raise InputError(
                f"{file.path}, {line['chrom']}:{line['pos']}: '{line['entry']}' is not in the layout "
                f"ALLELE|SYMBOL|{'|'.join(SCORES)}|... Use scores of SpliceAI 1.3."
            )
        alt = found[alts].copy()
        if (several := alt.str.contains(",", regex=False).to_numpy()).any():
            lists = zip(alt[several].str.split(","), found[ALLELE][several], strict=True)
            alt[several] = [alleles[number] for alleles, number in lists]
        is_same_gene = parts["symbol"] == found[OURS + "gene_name"]
        if len(self._former):
            is_same_gene |= (parts["symbol"] + "|" + unversioned(found[OURS + "gene_id"])).isin(
                self._former
            )
        largest = np.max([file.numbers(parts[score], found) for score in SCORES], axis=0)
        return pd.DataFrame({SPLICEAI: largest}, found.index)[
            (is_same_gene & (parts["allele"] == alt)).to_numpy()
        ]


def _read_symbols(path: Path) -> list[str]:
    table = Table(path, ["symbol"])
    symbol, gene = table.find("symbol"), table.find("gene_id")
    if symbol is None or gene is None:
        raise InputError(f"{path} needs the columns symbol and gene_id. Name them in its header.")
    rows = table.read([symbol, gene]).astype("str")
    return (rows[symbol] + "|" + unversioned(rows[gene])).tolist()


SOURCE = SpliceAiScores
