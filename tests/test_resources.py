from types import SimpleNamespace

from rvflow.resources import MOST_THREADS, Sizes, memory, minutes, workers


def sized_file(path, megabytes):
    with path.open("wb") as file:
        file.truncate(int(megabytes * 1e6))
    return str(path)


def test_sizes_are_those_of_files_lists_and_folders(tmp_path):
    files = [sized_file(tmp_path / name, size) for name, size in [("a", 2), ("b", 5)]]
    inputs = SimpleNamespace(
        one=files[0], both=files, folder=str(tmp_path), none=[], later="absent"
    )
    mb = Sizes(SimpleNamespace(block="3-of-8"), inputs)
    assert (mb.one, mb.both, mb.folder, mb.none, mb.later, mb.share) == (2, 7, 7, 0, 0, 1 / 8)
    assert [mb.largest(name) for name in vars(inputs)] == [2, 5, 5, 0, 0]


def test_requests_cover_the_need_and_double_on_each_retry(tmp_path):
    inputs = SimpleNamespace(store=sized_file(tmp_path / "store", 3000))
    for resource, need in [(memory, 6000), (minutes, 100)]:
        amount = resource(lambda mb: 2 * mb.store)
        first, *later = (amount(None, inputs, 1, attempt) for attempt in (1, 2, 3))
        assert first > need
        assert later == [2 * first, 4 * first]


def test_threads_follow_the_work():
    counts = [workers(lambda _, own=seconds: own)(None, None) for seconds in (0, 200, 1e6)]
    assert counts == [1, 3, MOST_THREADS]
