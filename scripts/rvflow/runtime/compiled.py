"""numba's `njit`, with a cache that any number of jobs on unlike processors can share.

numba's own cache writes beside the source, overlooks a changed function that another file calls,
and numbers its entries in an index, where two jobs can claim one number for different code.
"""

import hashlib
import inspect
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from rvflow.runtime.code_versions import version_of
from rvflow.runtime.files import atomic


def compiled[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function with these options of `numba.njit`."""

    def decorate(function: Function) -> Any:
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


def cache_folder() -> Path:
    """Return the folder that keeps compiled functions between jobs and runs."""
    users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or users) / "rvflow"


class _Cache(NullCache):
    """Keeps each entry in a file named by all that decides it. A job without the file compiles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._source = Path(inspect.getfile(function))

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = version_of(self._source), numba.__version__, np.__version__, sys.version_info[:2]
        key = hashlib.sha256(repr((signature, codegen.magic_tuple(), versions)).encode())
        return cache_folder() / f"{self._name}-{key.hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            # zlib's checksum keeps damaged machine code from running.
            entry = zlib.decompress(self._path(signature, context.codegen()).read_bytes())
        except (OSError, zlib.error):
            return None
        return CompileResult._rebuild(context, *pickle.loads(entry))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        with suppress(OSError), atomic(self._path(signature, result.codegen)) as draft:
            draft.write_bytes(zlib.compress(dumps(result._reduce()), 1))
