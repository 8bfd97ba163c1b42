import numpy as np
import pandas as pd
import pytest
from builders import list_configs, load_configs
from pydantic import ValidationError

from gpumap.harness.config.study import load_study
from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.storage.store import ClassLabels

WINE = [{"name": "wine", "bundled": "load_wine"}]


def test_bundled_sets_match_their_fingerprints():
    loaded = load_datasets(list_configs("smoke", "datasets=[wine,iris,digits]"))
    assert [data.X.shape for data in loaded] == [(178, 13), (150, 4), (1797, 64)]
    assert not any(data.description.differs for data in loaded)


def test_real_files_match_their_fingerprints(real_data, monkeypatch):
    monkeypatch.setenv("GPUMAP_DATA", str(real_data))
    loaded = load_datasets(list_configs("table3_light"))
    assert [len(data.X) for data in loaded] == [683, 1440, 358, 351, 2000, 2000, 360, 210, 178]
    assert not any(data.description.differs for data in loaded)
    assert np.bincount(loaded[7].labels).tolist() == [30] * 7


@pytest.mark.parametrize(
    "resave",
    [
        lambda table: table.astype(np.float32),
        lambda table: table.astype(str),
        lambda table: table.astype("category"),
        lambda table: table.rename(columns={"class": "Class"}).reindex(range(180)),
        lambda table: table.assign(**{"class": (table["class"] + 9).astype(str)}),
    ],
)
def test_another_copy_of_the_same_rows_is_the_same_data_set(resave, wine, data_directory):
    [bundled] = load_configs(WINE)
    resave(wine).to_parquet(data_directory / "wine.parquet")
    [copy] = load_configs(WINE)
    assert (copy.description.source, copy.identity) == ("folder", bundled.identity)
    np.testing.assert_array_equal(copy.labels, bundled.labels)


@pytest.mark.parametrize(
    "alter",
    [
        lambda table: table[::-1],
        lambda table: table.iloc[[1, 0, *range(2, 178)]],
        lambda table: table[table.columns[::-1]],
        lambda table: table.assign(ash=table["ash"] ** 2),
    ],
)
def test_a_copy_that_differs_is_a_data_set_of_its_own(alter, wine, data_directory):
    [bundled] = load_configs(WINE)
    alter(wine).to_parquet(data_directory / "wine.parquet")
    [copy] = load_configs(WINE)
    assert copy.description.differs
    assert copy.identity != bundled.identity


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda table: table[1:], r"rows and features are \[177, 13\]"),
        (lambda table: table.assign(**{"class": np.arange(178) % 3}), "class counts"),
        (lambda table: table.drop(columns="class"), "column named `class`"),
        (lambda table: table.assign(ash="grey"), "'ash' has a missing, infinite or non-numeric"),
        (lambda table: table.assign(**{"class": table["class"].shift()}), "'class' has a missing"),
    ],
)
def test_a_wrong_copy_is_refused(corrupt, message, wine, data_directory):
    corrupt(wine).to_parquet(data_directory / "wine.parquet")
    with pytest.raises(HarnessError, match=message):
        load_configs(WINE)


def test_other_units_are_other_data_only_without_scaling(wine, data_directory, capsys):
    [bundled] = load_configs(WINE)
    wine.assign(ash=wine["ash"] * 1000).to_parquet(data_directory / "wine.parquet")
    for scaling, same in (("minmax", True), ("none", False)):
        overrides = ["datasets=[wine]", "methods=[umap]", f"scaling={scaling}"]
        assert (
            plan_runs(load_study("smoke", overrides))[0].data.identity == bundled.identity
        ) == same
        assert ("not the reference one" in capsys.readouterr().err) != same


def test_a_local_copy_may_lack_the_ignored_columns(wine, data_directory):
    wine.to_parquet(data_directory / "wine.parquet")
    [data] = load_configs([{"name": "wine", "openml": {"id": 1}, "ignore": ["region"]}])
    assert data.X.shape == (178, 13)


def test_a_file_that_is_not_parquet_is_refused(data_directory):
    (data_directory / "wine.parquet").write_text("a,class\n1,2\n")
    with pytest.raises(HarnessError, match=r"wine: .*Parquet"):
        load_configs(WINE)


def test_a_missing_data_directory_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUMAP_DATA", str(tmp_path / "nowhere"))
    with pytest.raises(HarnessError, match="not a directory"):
        load_configs(WINE)


def test_offline_every_missing_set_is_named_with_advice():
    with pytest.raises(HarnessError) as raised:
        load_datasets(list_configs("table3"))
    message = str(raised.value)
    assert message.count(": pinned: ") == message.count(": openml: ") == 8
    assert message.count("cannot connect") == 16
    assert all(part in message for part in ("mfeat:", "GPUMAP_DATA", "datasets=[wine]"))


@pytest.mark.parametrize("name", ["class", "Class"])
def test_a_feature_may_be_called_class(name, tmp_path):
    (path := tmp_path / "ship.csv").write_text(f"saved,{name},age\nyes,1,30\nno,3,22\nno,2,41\n")
    [data] = load_configs([{"name": "ship", "file": str(path), "label": "saved"}])
    assert (data.columns, data.X[:, 0].tolist()) == ([name, "age"], [1, 3, 2])
    assert (data.classes, data.labels.tolist()) == (["no", "yes"], [1, 0, 0])


def test_the_label_cannot_be_ignored():
    with pytest.raises(HarnessError, match="column 'class'"):
        load_configs([WINE[0] | {"ignore": ["class"]}])


def load_user_file(tmp_path, table, **keys):
    table.to_csv(path := tmp_path / "own.csv", index=False, sep=keys.pop("written_sep", ","))
    return load_configs([{"name": "own", "file": str(path), **keys}])[0]


def create_labeled_table(names):
    values = np.random.default_rng(0).random((12, 2)).round(3)
    return pd.DataFrame(values, columns=["a", "b"]).assign(**{"class": np.resize(names, 12)})


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["+", "-"], ["+", "-"]),
        (["1.2", "1.10", "01"], ["01", "1.10", "1.2"]),
        (["1" * 21, "1" * 20 + "0"], ["1" * 20 + "0", "1" * 21]),
        (["10", "9", "9.0"], ["9", "10"]),
        (["v1", "v1.0"], ["v1", "v1.0"]),
    ],
)
def test_classes_stay_as_written(written, classes, tmp_path):
    data = load_user_file(tmp_path, create_labeled_table(written), drop_incomplete=True)
    assert (data.classes, len(data.X)) == (classes, 12)


def test_one_number_in_two_spellings_is_ambiguous(tmp_path):
    with pytest.raises(HarnessError, match=r"1\.1 and 1\.10 could be one class or two"):
        load_user_file(tmp_path, create_labeled_table(["1.1", "1.10", "2"]))


def test_dropped_rows_are_counted(tmp_path, capsys):
    assert (
        len(load_user_file(tmp_path, create_labeled_table(["1", "2", "-"]), drop_incomplete=True).X)
        == 8
    )
    assert "excluded 4 of 12 rows, for missing values in class" in capsys.readouterr().err


def test_a_copy_of_the_label_is_no_feature(tmp_path, capsys):
    table = create_labeled_table([2, 4, 9])
    table = table.assign(same=table["class"], y=table["class"].map({2: 1, 4: 0, 9: 2}))
    # A measurement that two classes share is no code.
    assert load_user_file(tmp_path, table.assign(legs=table["y"] // 2 * 2 + 2)).columns == [
        "a",
        "b",
        "legs",
    ]
    assert "excluded same, y (copy of the label)" in capsys.readouterr().err


def test_a_grouping_named_after_the_label_is_no_feature(tmp_path):
    table = pd.concat([create_labeled_table([2, 4, 9])] * 3)
    table = table.assign(class_group=(table["class"] > 2) + 1)
    assert load_user_file(tmp_path, table).columns == ["a", "b"]


def test_a_total_is_no_row(tmp_path):
    table = create_labeled_table(["x", "y"])
    table.loc[12] = [*table[["a", "b"]].sum(), "Total"]
    with pytest.raises(HarnessError, match="row 14 is the total"):
        load_user_file(tmp_path, table)


def test_the_reading_keys_are_those_of_the_command_line(tmp_path):
    table = create_labeled_table(["x", "y"])
    clean = load_user_file(tmp_path, table)
    assert (
        load_user_file(tmp_path, table, written_sep="\t", sep="tab", encoding=1252).identity
        == clean.identity
    )
    for keys, message in (
        ({"sep": "comma"}, "`sep` must be one"),
        ({"decimal": "comma"}, "decimal"),
        ({"header": "no"}, "header"),
    ):
        with pytest.raises((HarnessError, ValidationError), match=message):
            load_user_file(tmp_path, table, **keys)


def test_renamed_columns_are_other_data_and_renamed_classes_a_new_legend(tmp_path, store):
    first = load_user_file(tmp_path, table := create_labeled_table(["x", "y"]))
    assert (
        load_user_file(tmp_path, table.rename(columns={"a": "b", "b": "a"})).identity
        != first.identity
    )
    for data in (first, load_user_file(tmp_path, create_labeled_table(["p", "q"]))):
        store.save_class_labels(data.identity, ClassLabels(names=data.classes, labels=[0, 1]))
    assert store.load_class_labels(first.identity).names == ["p", "q"]


def test_a_shipped_set_may_leave_out_a_column():
    [data] = load_configs([WINE[0] | {"ignore": ["alcohol"]}])
    assert (data.X.shape, data.description.differs) == ((178, 12), True)


@pytest.mark.parametrize("local", [False, True])
def test_a_shipped_set_may_have_another_label(local, wine, data_directory):
    if local:
        wine.to_parquet(data_directory / "wine.parquet")
    [data] = load_configs([WINE[0] | {"label": "magnesium", "ignore": ["class"]}])
    assert (len(data.columns), data.classes[0], data.description.differs) == (12, "70", True)
    with pytest.raises(HarnessError, match="column named `colour`"):
        load_configs([WINE[0] | {"label": "colour"}])
