from dataclasses import replace

import numpy as np
import pytest
from table_fixtures import format_csv, read_csv_content

from gpumap.analysis.quality import compute_quality_metrics, find_flattened_features
from gpumap.analysis.verdict import classify_quality, format_verdict, list_findings

GROUPS = np.arange(300) % 3
NOISE = np.random.default_rng(0).normal(size=(300, 4))
CENTERS = 12 * np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]])[GROUPS]
CLUSTERS = CENTERS + NOISE * [1, 1, 0.3, 0.3]


def score_map(X, embedding):
    """Score against the first two features, which spares the time of UMAP."""
    return replace(compute_quality_metrics(X, embedding, X[:, :2], None, 0), r2=None)


def move_first_row(embedding):
    return np.vstack([[500, 500], embedding[1:]])


def test_faithful_map_has_no_findings_in_any_units():
    for factor in (1e-6, 1, 1e6):
        quality = score_map(CLUSTERS, factor * CLUSTERS[:, :2])
        assert (classify_quality(quality), list_findings(quality)) == ("good", [])
        assert quality.shape.island_count == 3


@pytest.mark.parametrize(
    ("X", "embedding", "expected_message"),
    [
        (CLUSTERS, (CENTERS + NOISE * [1, 0.01, 0, 0])[:, :2], "lines or points"),
        (CLUSTERS, (CENTERS + NOISE / 1000)[:, :2], "lines or points"),
        (CLUSTERS, move_first_row(CLUSTERS[:, :2]), "outlier dominates"),
        (NOISE, NOISE[:, :2] + 3 * np.sign(NOISE[:, :2]), "of its 4 islands"),
    ],
)
def test_misleading_map_is_not_good(X, embedding, expected_message):
    quality = score_map(X, embedding)
    [finding] = [each for each in list_findings(quality) if expected_message in each.message]
    assert "good" not in (finding.quality_class, classify_quality(quality))


def test_data_on_a_line_may_have_a_line_as_its_map():
    line = NOISE[:, :1] * [1, 2, 3]
    assert classify_quality(score_map(line, line[:, :2])) == "good"


def test_low_r2_limits_the_class():
    quality = score_map(CLUSTERS, CLUSTERS[:, :2])
    classes = [classify_quality(replace(quality, r2=r2)) for r2 in (0.95, 0.7, -0.1, np.nan)]
    assert classes == ["good", "fair", "poor", "poor"]
    assert compute_quality_metrics(CLUSTERS, -CLUSTERS[:, :2], CLUSTERS[:, :2], None, 0).r2 < 0


def test_noise_has_no_cluster_structure():
    assert "no cluster structure" in format_verdict(score_map(NOISE, NOISE[:, :2]))


def test_flattened_feature_makes_the_map_poor(bird_frame):
    assert not find_flattened_features(read_csv_content(format_csv(bird_frame)), "minmax")
    table = bird_frame.assign(mass=bird_frame.mass.where(bird_frame.index != 3, 999_999))
    names = find_flattened_features(read_csv_content(format_csv(table)), "minmax")
    quality = replace(score_map(CLUSTERS, CLUSTERS[:, :2]), flattened_features=names)
    assert (names, classify_quality(quality)) == (["mass"], "poor")
