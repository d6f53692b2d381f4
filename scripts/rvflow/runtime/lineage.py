"""What each output was made from, so that files of different runs never combine."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from rvflow.runtime.checksums import Record, Source, check_is_whole, read_record
from rvflow.runtime.digests import digest_of, has_digest
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import STORE


def _name_of(given: Path) -> str:
    """Return an input's name in a record. A user's file loses its folder, so that a study can move."""
    return f"/{given.name}" if given.is_absolute() else str(given)


def describe_sources(inputs: Iterable[Path]) -> list[Source]:
    """Return the names and present digests of a job's inputs. A user's file has an absolute path."""
    lineage = Lineage()
    return [
        Source(_name_of(path), digest_of(path) if path.is_absolute() else lineage.digest(str(path)))
        for path in inputs
    ]


class Lineage:
    """The records of a results folder at one moment: each is read once."""

    def __init__(self, results: Path = Path()) -> None:
        self._results = results
        self.record = cache(lambda name: read_record(Path(name), results))
        self.digest = cache(lambda name: record.digest if (record := self.record(name)) else None)
        self._has_digest = cache(has_digest)
        self._checked = {STORE}  # it stays valid while the blocks behind it are made again

    def is_made_from(self, output: str, inputs: Sequence[Path]) -> bool:
        """Return whether the output's job read these inputs, with the content that they have now."""
        sources = record.sources if (record := self.record(output)) else None
        if sources is None or [source.name for source in sources] != list(map(_name_of, inputs)):
            return False
        return all(
            self._has_digest(path, digest) if path.is_absolute() else self.digest(name) == digest
            for path, (name, digest) in zip(inputs, sources, strict=True)
        )

    def check_sources(self, output: str) -> None:
        """Raise if a file behind this one, up to the store, was made again with other content."""
        if source := self._changed_source(output):
            raise self._outdated(output, source)

    def check_belongs(self, *outputs: str) -> None:
        """Raise unless these files are whole, and come from the store that is there now."""
        store = self.record(STORE)
        has_store = (self._results / STORE).exists()
        for output in {*outputs, *[STORE] * has_store}:
            if record := self.record(output):
                check_is_whole(Path(output), record, self._results)
                self.check_sources(output)
            elif store:
                raise self._outdated(output, STORE)

    def _changed_source(self, output: str) -> str | None:
        if output in self._checked or (record := self.record(output)) is None:
            return None
        if record.sources is None:
            store = self.record(STORE)
            return STORE if store and _is_later(store, record) else None
        for name, digest in record.sources:
            if not name.startswith("/"):
                changed = name if self.digest(name) != digest else self._changed_source(name)
                if changed:
                    return changed
        self._checked.add(output)
        return None

    def _outdated(self, output: str, source: str) -> InputError:
        return InputError(
            f"{self._results / output} was not made from the present {source}, and would mix two "
            "runs. Update it: rvflow run CONFIG"
        )


def _is_later(store: Record, older_kind: Record) -> bool:
    """The first release recorded no sources, but it did record when each file was written."""
    return store.sources is not None or any(
        stored.written > derived.written
        for stored in store.checksums.values()
        for derived in older_kind.checksums.values()
    )
