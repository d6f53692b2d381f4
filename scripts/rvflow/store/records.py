"""Dataclasses of arrays and plain values, kept as HDF5."""

import dataclasses
import json
import typing
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rvflow.store.versions import create_hdf5, open_hdf5, reading_hdf5


def save_record(path: Path, kind: str, record: Any) -> None:
    """Write a dataclass: its arrays as datasets, nested dataclasses as groups, the rest as JSON."""
    with create_hdf5(path, kind) as file:
        _write(file, record)


def load_record[Record](path: Path, kind: str, record_type: type[Record]) -> Record:
    """Read the fields that `record_type` declares from a file that `save_record` wrote."""
    with open_hdf5(path, kind) as file, reading_hdf5(path):
        return _read(file, record_type)


def _write(group: h5py.Group, record: Any) -> None:
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if dataclasses.is_dataclass(value):
            _write(group.create_group(field.name), value)
        elif isinstance(value, np.ndarray):
            group.create_dataset(field.name, data=value, fletcher32=value.size > 0)
        else:
            group.attrs[field.name] = json.dumps(value)


def _read[Record](group: h5py.Group, record_type: type[Record]) -> Record:
    values: dict[str, Any] = {}
    for name, field_type in typing.get_type_hints(record_type).items():
        if name in group.attrs:
            values[name] = json.loads(group.attrs[name])
        elif name not in group:
            continue  # the field is newer than the file, and takes its default
        elif isinstance(group[name], h5py.Group):
            values[name] = _read(group[name], field_type)
        else:
            values[name] = group[name][()]
    return record_type(**values)
