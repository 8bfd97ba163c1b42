import numpy as np
import pandas as pd
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content


def summarize(frame, *statistics, captions=None):
    return frame[FEATURES].agg(list(statistics)).round(2).assign(kind=captions)


def test_footer_rows_are_named_with_or_without_captions(bird_frame):
    for captions in (None, ["Ø", "s"], ["Mean", "Std. dev."]):
        table = pd.concat([bird_frame, summarize(bird_frame, "mean", "std", captions=captions)])
        with pytest.raises(ValueError, match="row 62 is the mean, row 63 is the standard dev"):
            read_csv_content(format_csv(table))


def test_captioned_rows_are_found_anywhere(bird_frame):
    first, second = bird_frame[:30], bird_frame[30:]
    parts = {
        "row 2 is the median": [summarize(bird_frame, "median", captions="Median"), bird_frame],
        "row 62 is the maximum": [bird_frame, summarize(bird_frame, "max", captions="max")],
        "row 32 is the total": [first, summarize(first, "sum", captions="May total"), second],
    }
    for message, frames in parts.items():
        with pytest.raises(ValueError, match=message):
            read_csv_content(format_csv(pd.concat(frames)))


def test_data_rows_are_not_summaries(bird_frame):
    names = ["Max", "SD", "Total Wine", *(f"name {index}" for index in range(57))]
    assert read_csv_content(format_csv(bird_frame.assign(name=names))).row_count == 60
    rng = np.random.default_rng(0)
    for values in (rng.poisson(0.2, (40, 60)), rng.integers(1, 6, (40, 3))):
        values[-1] = values.mean(axis=0).round()
        assert read_csv_content(format_csv(pd.DataFrame(values).add_prefix("q"))).row_count == 40


def test_chance_sums_and_ratings_named_like_statistics_are_not_summaries():
    ratings = np.random.default_rng(0).binomial(4, 0.7, (40, 4)) + 1
    ratings[:2] = np.median(ratings, axis=0), ratings.max(axis=0)
    names = ["SD", "Max", *(f"name {index}" for index in range(38))]
    tables = [
        pd.DataFrame(ratings).add_prefix("q").assign(name=names),
        pd.DataFrame({"a": [1, 2, 3, 5, 4] * 2, "b": [2, 2, 4, 1, 3] * 2}),
        pd.DataFrame({"bytes": 2 ** np.arange(16), "seconds": 0.37 * 2 ** np.arange(16)}),
    ]
    for table in tables:
        assert read_csv_content(format_csv(table)).row_count == len(table)
