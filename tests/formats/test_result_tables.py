"""Result tables are what pandas would write, and read back as they were."""

import gzip

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from rvflow.formats.tables import result_tables
from rvflow.formats.tables.result_tables import read_table, write_in_pieces, write_table

TEXT = st.text("ab é\"'\t\n\\=-,", max_size=4)
CELLS = [
    ("float64", st.floats()),
    ("float32", st.floats(width=32)),
    ("Float64", st.none() | st.floats(-1e12, 1e12)),
    ("int8", st.integers(-128, 127)),
    ("Int64", st.none() | st.integers(-(2**52), 2**52)),
    ("bool", st.booleans()),
    ("boolean", st.none() | st.booleans()),
    ("str", st.none() | TEXT),
    ("category", st.none() | TEXT),
    ("object", st.none() | TEXT | st.floats() | st.integers() | st.booleans()),
]


@given(st.data(), st.integers(0, 6), st.sampled_from([1, len(CELLS)]))
def test_a_table_is_written_as_pandas_writes_it(tmp_path_factory, data, n_rows, n_columns):
    columns = [
        pd.Series(data.draw(st.lists(cells, min_size=n_rows, max_size=n_rows)), dtype=kind)
        for kind, cells in data.draw(st.permutations(CELLS))[:n_columns]
    ]
    table = pd.concat(columns, axis=1, keys=[data.draw(TEXT) for _ in columns])
    path = tmp_path_factory.getbasetemp() / "table.tsv.gz"
    write_in_pieces(path, [table[:2], table[2:]], for_reading_back=True)
    expected = table.to_csv(sep="\t", index=False, na_rep="NA", float_format="%.10g")
    assert gzip.decompress(path.read_bytes()).decode() == expected


def test_a_long_table_with_formulas_reads_back(tmp_path, monkeypatch):
    monkeypatch.setattr(result_tables, "ROWS_PER_WRITE", 4)
    traits = ["=1+1", "ldl", "'-x", "a\rb", "NA"] * 2
    table = pd.DataFrame({"trait": traits, "beta": np.arange(10) / 4})
    write_table(tmp_path / "table.tsv", table)
    assert (tmp_path / "table.tsv").read_text().startswith("trait\tbeta\n'=1+1\t0\nldl\t0.25\n''-x")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.tsv"), table)
