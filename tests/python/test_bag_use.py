"""`headrig.bag` in use: on one machine and on a cluster, on the fast path, and where `to_dataframe` differs."""

import json
import os
import urllib.parse
from collections import Counter

import dask
import dask.bag
import headrig
import headrig.bag as db
import pytest
from distributed import Client
from headrig.bag import _frame, _partition, _plan
from launch_archive import served, top_specs, write_archive, write_lines


@pytest.fixture(params=["default", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            yield
    else:
        yield


def test_the_launch_analysis_over_the_web(scheduler, tmp_path):
    launches = write_archive(tmp_path, days=10, events=50)
    with served(tmp_path) as (base, _):
        names = db.read_text(base + "index.jsonl").map(json.loads).pluck("name").compute()
        events = db.read_text([base + name for name in names]).map(json.loads)
        assert isinstance(events, dask.bag.Bag)
        assert events.take(2) == tuple(launches[:2])
        assert events.pluck("spec").frequencies(sort=True).take(4) == tuple(top_specs(launches))
        df = events.to_dataframe().persist()
        found = (
            df[df.provider == "GitLab"].spec.map(urllib.parse.unquote, meta=("spec", object)).value_counts().compute()
        )
        assert found.to_dict() == {"elm/kilns/main": dict(top_specs(launches))["elm%2Fkilns/main"]}
        failures = events.filter(lambda event: event["status"] == "failure").map(lambda event: event["spec"])
        assert failures.compute() == [event["spec"] for event in launches if event["status"] == "failure"]
        with pytest.raises(KeyError, match="absent"):
            events.pluck("absent").distinct().compute()


@pytest.fixture
def events(tmp_path):
    write_archive(tmp_path)
    return db.read_text(str(tmp_path / "events-*")).map(json.loads)


def test_sound_files_never_reach_python(events, monkeypatch):
    monkeypatch.setattr(_partition.Files, "lines", None)
    monkeypatch.setattr(_frame, "_from_records", None)
    assert len(events.to_dataframe().compute()) == len(events.compute()) == 1200
    monkeypatch.setattr(_partition, "records", None)
    specs = events.pluck("spec")
    assert dict(specs.frequencies().compute()) == Counter(specs.compute())
    assert (len(specs.distinct().compute()), specs.count().compute()) == (4, 1200)


def test_threads_are_the_default_only_where_no_partition_needs_the_gil(events):
    def is_here(bag, **options):
        return bag.map(lambda _: os.getpid()).compute(**options)[0] == os.getpid()

    counts = events.pluck("spec").frequencies()
    assert is_here(counts) and is_here(counts.topk(1, key=1))
    assert not is_here(events.repartition(1)) and not is_here(db.read_text(__file__))
    assert not is_here(counts, scheduler="processes")


@pytest.mark.parametrize("compute", [dask.compute, db.compute])
def test_bags_of_either_kind_compute_together(compute, events):
    assert compute(events.count(), dask.bag.range(5, npartitions=2).sum()) == (1200, 10)


def test_all_of_dasks_names_are_there():
    assert sorted(db.__all__) == sorted(dask.bag.__all__)


def frame(folder, *files, **options):
    paths = [write_lines(folder / f"{number}.jsonl", records) for number, records in enumerate(files)]
    return db.read_text(paths).map(json.loads).to_dataframe(**options)


@pytest.mark.parametrize("spoiler", [0.5, float("nan")], ids=["in Rust", "in Python"])
def test_the_sample_finds_late_fields_and_decimals(spoiler, tmp_path):
    late = {"n": 2.75, "x": spoiler, "id": 2**60 + 1, "ok": False, "name": "oak"}
    found = frame(tmp_path, [{"n": 1, "x": 0.5}], [{"n": 2}], [{"n": 3}, late]).compute()
    assert found.n.tolist() == [1, 2, 3, 2.75]
    for name in ("id", "ok", "name"):
        assert (found[name].isna().tolist(), found[name].tolist()[-1]) == ([True, True, True, False], late[name])


@pytest.mark.parametrize(
    ("middle", "last", "message"),
    [
        ({"n": 1, "late": 2}, {"n": 1}, "the field `late`"),
        ({"n": 2.75}, {"n": 1}, "`n` holds 2.75"),
        ({"n": 1, "late": 2.75}, {"n": 1, "late": 2}, "`late` holds 2.75"),
        ({"n": 2**53 + 1}, {"n": 0.5}, "`n` holds both decimals and 9007199254740993"),
    ],
)
def test_what_the_sample_misses_is_named(middle, last, message, tmp_path):
    lazy = frame(tmp_path, [{"n": 1}], [middle], [last])
    with pytest.raises(headrig.Error, match=message):
        lazy.compute()


def test_stated_columns_are_obeyed(tmp_path):
    found = frame(tmp_path, [{"n": 1}], [{"n": 2.75, "late": 2}], [{"n": 3}], meta={"n": int}).compute()
    assert found.to_dict("list") == {"n": [1, 2, 3]}


def test_partitions_can_be_changed_in_place(events):
    def change(part):
        part.loc[0, ["version", "spec"]] = [5, "changed"]
        return part

    lazy = events.to_dataframe()
    assert lazy.map_partitions(change, meta=lazy).version.sum().compute() == 4 * 1200 + 4


def test_value_counts_shuffles_joined_counts(scheduler, tmp_path):
    counts = frame(tmp_path, *[[{"n": number % 2}] for number in range(2 * _plan.JOINED)]).n.value_counts()
    assert "RepartitionToFewer" in counts.optimize().expr.tree_repr()
    assert counts.compute().to_dict() == {0: _plan.JOINED, 1: _plan.JOINED}


def test_empty_partitions_of_a_shuffle_add_no_rows(events):
    for bag in (events, events.filter(bool)):
        assert bag.to_dataframe().version.value_counts().compute().tolist() == [1200]
