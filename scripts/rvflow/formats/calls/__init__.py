"""Readers of VCF, BCF, PLINK, PGEN and BGEN files, which all give one kind of record."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rvflow.formats.calls.base import CallReader
from rvflow.formats.sample_limit import check_call_files


def open_calls(call_format: str, files: Sequence[Path]) -> CallReader:
    """Open a call file. `files` is the main file and then its companions, such as a .bim."""
    check_call_files(call_format, files)
    return _reader_type(call_format)(*files)


def quick_check(call_format: str, files: Sequence[Path]) -> None:
    """Refuse a call file that is truncated or has too many samples, without reading its calls."""
    check_call_files(call_format, files)
    _reader_type(call_format).check_whole(*files)


def _reader_type(call_format: str) -> Any:
    return importlib.import_module(f"{__name__}.{call_format}").Reader
