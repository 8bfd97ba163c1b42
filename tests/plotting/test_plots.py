from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from customer_mapping import MAPPING, generate_customers
from matplotlib.figure import Figure

import gpumap

CUSTOMERS = generate_customers()


@pytest.fixture
def ax():
    return Figure().subplots()


def get_points(ax):
    return np.vstack([collection.get_offsets() for collection in ax.collections])


def get_legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_map_has_every_row_at_equal_scale(ax):
    model = SimpleNamespace(mapping_=MAPPING, embedding_=MAPPING.transform(CUSTOMERS))
    assert gpumap.plot_embedding(model, ax=ax) is ax
    np.testing.assert_array_equal(get_points(ax), model.embedding_)
    assert (ax.get_aspect(), ax.get_xlabel(), ax.get_ylabel()) == (1, "dim1", "dim2")


def test_class_names_stay_text_and_missing_labels_are_counted(ax):
    gpumap.plot_embedding(MAPPING, CUSTOMERS, color=[r"$\nope{$", "_b", None] * 100, ax=ax)
    ax.figure.draw_without_rendering()
    assert get_legend(ax) == [r"\$\nope{\$", "_b", "missing (100)"]
    assert len(get_points(ax)) == 300


def test_rare_classes_are_pooled(ax):
    gpumap.plot_embedding(MAPPING, CUSTOMERS, color=[f"c{i % 50}" for i in range(300)], ax=ax)
    assert (len(get_legend(ax)), get_legend(ax)[-1]) == (41, "other (60)")


def test_a_measurement_gets_a_color_bar(ax):
    gpumap.plot_embedding(MAPPING, CUSTOMERS, color="year", ax=ax)
    assert ax.figure.axes[1].get_ylabel() == "year"


@pytest.mark.parametrize(("axis_count", "components", "index"), [(1, None, 0), (4, (3, 0), 3)])
def test_any_number_of_axes_is_drawn(ax, axis_count, components, index):
    mapping = replace(MAPPING, axes=(MAPPING.axes * 2)[:axis_count])
    gpumap.plot_embedding(mapping, CUSTOMERS, components=components, ax=ax)
    np.testing.assert_array_equal(get_points(ax)[:, 0], mapping.transform(CUSTOMERS)[:, index])


def test_the_bars_are_the_contributions(ax):
    gpumap.plot_contributions(MAPPING, CUSTOMERS.iloc[0], max_features=1, ax=ax)
    values = MAPPING.compute_contributions(CUSTOMERS[:1]).values[0]
    np.testing.assert_allclose(
        [bars.datavalues.sum() for bars in ax.containers], values.sum(axis=1)
    )
    assert ax.get_yticklabels()[0].get_text() == "length"


def test_the_front_marks_the_default(ax):
    front = pd.DataFrame({"nodes": [5, 40], "loss": [0.9, 0.2], "default": [False, True]})
    gpumap.plot_front(SimpleNamespace(front_=front), ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[5, 0.9], [40, 0.2]], [[40, 0.2]]]


def test_invalid_arguments_are_named():
    with pytest.raises(ValueError, match="pass X"):
        gpumap.plot_embedding(MAPPING)
    with pytest.raises(ValueError, match="components must be"):
        gpumap.plot_embedding(MAPPING, CUSTOMERS, components=(0, 2))
    with pytest.raises(ValueError, match="fitted CompactGPUMAP"):
        gpumap.plot_front(MAPPING)
