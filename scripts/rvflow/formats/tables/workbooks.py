"""Reads Excel and OpenDocument workbooks, as the text that each sheet would be saved as."""

import csv
import io
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_workbook(path: Path) -> bool:
    """Whether the file's name is that of a workbook."""
    return path.suffix.lower() in SUFFIXES


def read_sheets(path: Path) -> MappingProxyType[str, str]:
    """Return the visible sheets that are not empty, by name, as TSV with a line for each row."""
    with reading(path):
        return _parse(path, path.read_bytes())


@lru_cache(maxsize=4)  # a table is opened again for each column that is looked up
def _parse(path: Path, content: bytes) -> MappingProxyType[str, str]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    def text_of(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).splitlines())

    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in workbook.sheets_metadata:
            if sheet.visible != SheetVisibleEnum.Visible:
                continue
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            if cells.start is not None:
                text = io.StringIO()
                csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
                    map(text_of, row[cells.start[1] :])
                    for row in cells.to_python(skip_empty_area=False, preserve_errors=True)
                )
                sheets[sheet.name] = text.getvalue()
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again without a password, or "
            "as CSV."
        ) from None
    if not sheets:
        raise InputError(f"{path} is empty. Fill in its first sheet.")
    return MappingProxyType(sheets)
