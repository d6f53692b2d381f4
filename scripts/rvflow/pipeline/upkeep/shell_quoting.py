"""Snakemake quotes paths for a cluster job's shell with `repr`, which breaks on `Ann's $tudy`."""

import shlex
from typing import Any

from snakemake_interface_executor_plugins import utils

_format_value = utils.format_cli_value


def mend_quoting() -> None:
    utils.format_cli_value = _format_for_shell


def _format_for_shell(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
    if isinstance(value, str) and value.startswith("/") and quote and not base64_encode:
        return shlex.quote(str(value))
    return _format_value(value, quote, base64_encode)
