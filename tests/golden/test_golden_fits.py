"""Seeded fits keep their results. seeded_fits.py has the cases, and how to regenerate them.

The BLAS kernel is not pinned. The tree searches give the same formulas with OpenBLAS's Prescott,
Nehalem, Sandybridge and Haswell kernels. The compact search amplifies rounding differences, so with
another kernel than the recorded one only its cost is compared.
"""

import json
import platform

import numpy as np
import pytest
from seeded_fits import CASES, EXPECTED_PATH, write_results

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"),
    reason="the expected values depend on the float32 rounding of baseline x86-64",
)

EXPECTED = json.loads(EXPECTED_PATH.read_text())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    write_results(output_path := tmp_path_factory.mktemp("golden") / "results.json")
    return json.loads(output_path.read_text())


@pytest.mark.parametrize("name", CASES)
def test_seeded_fit_matches_expected(results, name):
    actual, expected = results["fits"][name], EXPECTED["fits"][name]
    message = f"BLAS is {results['blas_kernels']}; expected values: {EXPECTED['blas_kernels']}"
    if CASES[name][0] == "CompactGPUMAP" and results["blas_kernels"] != EXPECTED["blas_kernels"]:
        assert actual["cost"] == pytest.approx(expected["cost"], rel=0.05, abs=0.005), message
        return
    assert actual["formulas"] == expected["formulas"], message
    assert actual["node_counts"] == expected["node_counts"], message
    # The compact search's losses are float32 BLAS products.
    cost_tolerance = 1e-5 if CASES[name][0] == "CompactGPUMAP" else 1e-9
    for key in ("cost", "costs"):
        np.testing.assert_allclose(actual[key], expected[key], cost_tolerance, err_msg=message)
    for key in ("coordinates", "coordinate_means"):
        np.testing.assert_allclose(actual[key], expected[key], 1e-12, err_msg=message)
