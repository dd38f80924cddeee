import json

import numpy as np
import pytest
from scipy.linalg import expm

from hyla.phylo.substitution.protein import MATRICES, MIXED

# MrBayes 3.2.7a with BEAGLE in double precision, on (a:0.1,b:0.2,(c:0.3,d:0.4):0.05). There is a site for
# each pair i <= j of amino acids, at which a and c have i, and b and d have j.
MRBAYES = {
    "poisson": -2335.230821,
    "jones": -2652.413083,
    "dayhoff": -2757.186897,
    "mtrev": -2854.492447,
    "mtmam": -3153.017333,
    "wag": -2608.607355,
    "rtrev": -2645.304732,
    "cprev": -2680.505083,
    "vt": -2735.175355,
    "blosum": -2524.199896,
    "lg": -2683.725084,
}
UPPER = np.triu_indices(20, 1)


def symmetric(matrix):
    square = np.zeros((20, 20))
    square[UPPER] = matrix.exchangeabilities
    return square + square.T


@pytest.mark.parametrize("name", MATRICES)
def test_each_matrix_gives_the_likelihood_that_mrbayes_does(name):
    frequencies = MATRICES[name].frequencies
    rates = symmetric(MATRICES[name]) * frequencies
    rates = (rates - np.diag(rates.sum(axis=1))) / (frequencies @ rates).sum()
    a, b, c, d, inner = (expm(rates * length) for length in (0.1, 0.2, 0.3, 0.4, 0.05))
    i, j = np.triu_indices(20)
    sites = frequencies @ (a[:, i] * b[:, j] * (inner @ (c[:, i] * d[:, j])))
    assert np.log(sites).sum() == pytest.approx(MRBAYES[name], abs=1e-5)
    assert frequencies.sum() == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize(("name", "published"), [("wag", "WAG"), ("lg", "LG"), ("jones", "JTT")])
def test_the_reference_tables(shared, name, published):
    table = json.loads((shared / "phylo/reference/loglik.json").read_bytes())["protein_models"][published]
    frequencies = np.array(table["frequencies"])
    np.testing.assert_allclose(symmetric(MATRICES[name])[np.tril_indices(20, -1)], table["exchangeabilities"])
    np.testing.assert_allclose(MATRICES[name].frequencies, frequencies / frequencies.sum())


def test_mixed_is_the_first_ten_models():
    assert (*MIXED, "lg") == tuple(MRBAYES)
