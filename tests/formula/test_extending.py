"""The two recipes of docs/extending-formulas.md work as they are printed."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from scipy import stats

import hyla
from hyla.formula.families import registry as family_registry
from hyla.formula.terms import registry as term_registry

PAGE = Path(__file__).parents[2] / "docs" / "extending-formulas.md"
FAMILY, TERM = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


def installed(name, code, monkeypatch):
    module = ModuleType(f"hyla.formula.{name}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(code, vars(module))
    return module


def test_the_family(monkeypatch):
    installed("families.laplace", FAMILY, monkeypatch)
    monkeypatch.setattr(family_registry, "_FILES", (*family_registry._FILES, "laplace"))
    y = np.random.default_rng(1).laplace(2, 0.5, 400)
    y = y[y > 1]
    fit = hyla.sample(hyla.FormulaModel("y | trunc(lb = 1) ~ 1", {"y": y}, "laplace"), seed=1)
    assert (fit["b_Intercept"].mean(), fit["sigma"].mean()) == pytest.approx((2, 0.5), abs=0.1)
    law = stats.laplace(fit["b_Intercept"][0, 0], fit["sigma"][0, 0])
    assert fit.log_likelihood()[0, 0] == pytest.approx(law.logpdf(y) - law.logsf(1))
    assert fit.predict(kind="mean")[0, 0, 0] == pytest.approx(law.expect(lb=1, conditional=True), rel=1e-6)


@pytest.fixture
def wave(monkeypatch):
    kind = installed("terms.wave", TERM, monkeypatch).Wave
    monkeypatch.setitem(term_registry.BY_FUNCTION, "wave", kind)
    term_registry.KINDS.append(kind)
    yield
    term_registry.KINDS.remove(kind)


def test_the_term(wave):
    month = np.arange(240)
    y = np.random.default_rng(1).normal(2 * np.sin(2 * np.pi * month / 12), 0.5)
    formula = "bf(y ~ wave(month, period = 12), sigma ~ wave(month, period = 7))"
    model = hyla.FormulaModel(formula, {"y": y, "month": month}, priors="amp ~ exponential(1)")
    assert model.priors["amp_month"] == "exponential(1)"
    assert model.sections["Wave Amplitudes"] == {"amp_month": "month", "amp_sigma_month": "sigma_month"}
    fit = hyla.sample(model, seed=1)
    assert fit["amp_month"].mean() == pytest.approx(2, abs=0.2)
    assert np.allclose(fit.predict({"month": [3]}, "mean")[..., 0], fit["b_Intercept"] + fit["amp_month"])
