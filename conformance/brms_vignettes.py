"""Every model of brms's vignettes that needs no Stan code of its own, run with the defaults to a verdict.

The folder is `data` of github.com/paul-buerkner/paul-buerkner.github.io. R needs brms, MCMCglmm, mice,
gamlss.data and lme4. Where a vignette simulates its table, a table of the same design is simulated here.
"""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import hyla

_INCOMES = ["low", "middle", "high", "top"]
_ORDERED = {"income": {"income": _INCOMES}, "cake": {"temperature": [175, 185, 195, 205, 215, 225]}}
_FACTORS = {"cbpp": "period", "grouseticks": "YEAR", "epilepsy": "Trt"}
_SHORT = {
    "BIRDS": "(1 | p | fosternest) + (1 | q | dam)",
    "GROWTH": "cum ~ ult * (1 - exp(-(dev / theta)^omega))",
    "CLAIMS": "ult ~ normal(5000, 1000) & omega ~ normal(1, 2) & theta ~ normal(45, 10)",
    "TREE": "(1 | gr(phylo, cov = A))",
    "WIDE": "b ~ normal(0, 10) & Intercept ~ normal(0, 50) & "
    "sd ~ student_t(3, 0, 20) & sigma ~ student_t(3, 0, 20)",
    "KIDNEY": "time | cens(censored) ~ age * sex + disease",
    "RENT": "t2(area, yearc) + (1 | ID1 | district)",
    "FILLED": "bf(bmi | mi() ~ age * mi(chl)) + set_rescor(FALSE)",
    "TARSUS": "bf(tarsus ~ sex + (1 | p | fosternest) + (1 | q | dam))",
}
# Each line has the vignette, the table, the formula, and then any family and any priors.
_MODELS = """
customfamilies ; cbpp ; incidence | trials(size) ~ period + (1 | herd) ; binomial
distreg ; symptoms ; bf(y ~ group, sigma ~ group)
distreg ; fish ; count ~ persons + child + camper ; zero_inflated_poisson
distreg ; fish ; bf(count ~ persons + child + camper, zi ~ child) ; zero_inflated_poisson
distreg ; additive ; bf(y ~ s(x1) + s(x2) + (1 | fac), sigma ~ s(x0) + (1 | fac))
missings ; nhanes_imputed ; bmi ~ age * chl
missings ; nhanes ; FILLED + bf(chl | mi() ~ age)
missings ; nhanes ; FILLED + bf(chl | mi(se) ~ age)
monotonic ; income ; ls ~ mo(income)
monotonic ; income ; ls ~ as.numeric(income)
monotonic ; income ; ls ~ factor(income, ordered = FALSE)
monotonic ; income ; ls ~ mo(income) ; ; simo_moincome1 ~ dirichlet(c(2, 1, 1))
monotonic ; income ; ls ~ mo(income) * age
monotonic ; income ; ls_by_city ~ mo(income) * age + (mo(income) | city)
multivariate ; BTdata ; bf(mvbind(tarsus, back) ~ sex + hatchdate + BIRDS) + set_rescor(TRUE)
multivariate ; BTdata ; TARSUS + bf(back ~ hatchdate + BIRDS) + set_rescor(TRUE)
multivariate ; BTdata ; TARSUS + lf(sigma ~ 0 + sex) + skew_normal() + bf(back ~ s(hatchdate) + BIRDS)
nonlinear ; curve ; bf(y ~ b1 * exp(b2 * x), b1 + b2 ~ 1, nl = TRUE) ; ; b1 ~ normal(1, 2) & b2 ~ normal(0, 2)
nonlinear ; curve ; y ~ x
nonlinear ; loss ; bf(GROWTH, ult ~ 1 + (1 | AY), omega ~ 1, theta ~ 1, nl = TRUE) ; ; CLAIMS
nonlinear ; items ; y ~ x ; bernoulli
nonlinear ; items ; bf(y ~ 0.33 + 0.67 * inv_logit(eta), eta ~ x, nl = TRUE) ; bernoulli("identity") ; \
eta ~ normal(0, 5)
nonlinear ; items ; bf(y ~ guess + (1 - guess) * inv_logit(eta), eta ~ 0 + x, guess ~ 1, nl = TRUE) ; \
bernoulli("identity") ; eta ~ normal(0, 5) & guess ~ beta(1, 1)
phylogenetics ; simple ; phen ~ cofactor + TREE ; ; WIDE
phylogenetics ; repeat ; phen ~ species_mean + TREE + (1 | species) ; ; WIDE
phylogenetics ; repeat ; phen ~ species_mean + I(cofactor - species_mean) + TREE + (1 | species) ; ; WIDE
phylogenetics ; effect ; Zr | se(sqrt(1 / (N - 3))) ~ TREE + (1 | obs) ; ; \
Intercept ~ normal(0, 10) & sd ~ student_t(3, 0, 10)
phylogenetics ; pois ; phen_pois ~ cofactor + TREE + (1 | obs) ; poisson
phylogenetics ; pois ; phen_pois ~ cofactor + TREE
threading ; many ; y ~ x1 + x2 + (1 | g) ; poisson ; b ~ normal(0, 1) & sd_g ~ constant(1)
threading ; epilepsy ; count ~ zAge + zBase * Trt + (1 | patient) ; poisson
multilevel ; rent99 ; rentsqm ~ t2(area, yearc) + (1 | district)
multilevel ; rent99 ; bf(rentsqm ~ RENT, sigma ~ RENT)
multilevel ; loss ; bf(GROWTH, ult + omega + theta ~ 1 + (1 | ID1 | AY), nl = TRUE) ; ; CLAIMS
multilevel ; schools ; y ~ (1 | mm(s1, s2))
multilevel ; schools ; y ~ (1 | mm(s1, s2, weights = cbind(w1, w2)))
overview ; kidney ; KIDNEY + (age | patient) ; lognormal ; b ~ normal(0, 5) & sd ~ cauchy(0, 2) & cor ~ lkj(2)
overview ; kidney ; KIDNEY + (1 | patient) ; lognormal ; b ~ normal(0, 5) & sd ~ cauchy(0, 2)
overview ; inhaler ; rating ~ treat + period + carry + (1 | subject) ; cumulative
overview ; inhaler ; rating ~ period + carry + cs(treat) + (1 | subject) ; \
sratio(threshold = "equidistant") ; \
prior(normal(-1, 2), coef = treat)
overview ; cake ; angle ~ recipe * temperature + (1 | recipe:replicate)
overview ; sleepstudy ; Reaction ~ Days + (Days | Subject)
overview ; grouseticks ; TICKS ~ YEAR + HEIGHT + (1 | BROOD) + (1 | LOCATION) ; poisson
overview ; VerbAgg ; r2 ~ (Anger + Gender + btype + situ)^2 + (1 | id) + (1 | item) ; bernoulli
"""


def _simulated() -> dict[str, dict[str, np.ndarray]]:
    random = np.random.default_rng(1)
    normal, is_treated, income = random.normal, np.arange(60) < 30, random.integers(4, size=100)
    ls, city, x = (
        np.array([30, 60, 70, 75])[income] + normal(0, 7, 100),
        np.arange(100) // 10,
        normal(size=300),
    )
    g, predictors = random.integers(1000, size=10_000), normal(size=(3, 10_000))
    s1, w1 = random.integers(10, size=1000), np.append(random.uniform(size=100), np.full(900, 0.5))
    s2, schools = np.append(random.integers(10, size=100), s1[100:]), normal(0, 3, 10)
    return {
        "symptoms": {
            "group": np.where(is_treated, "treat", "placebo"),
            "y": normal(is_treated, 1 + is_treated),
        },
        "income": {"income": np.array(_INCOMES)[income], "ls": ls, "age": normal(40, 10, 100), "city": city}
        | {"ls_by_city": ls + normal(0, 10, 10)[city]},
        "curve": {"x": x[:100], "y": normal(2 * np.exp(0.75 * x[:100]))},
        "items": {"x": x, "y": random.binomial(1, 0.33 + 0.67 * expit(x))},
        "many": {"x1": predictors[0], "x2": predictors[1], "g": g}
        | {"y": random.poisson(np.exp(normal(size=3) @ predictors + normal(size=1000)[g]))},
        "schools": {"s1": s1, "s2": s2, "w1": w1, "w2": 1 - w1}
        | {"y": normal(20 + (schools[s1] + schools[s2]) / 2, 3.5)},
    }


def write_tables(rscript: Path, site: Path, folder: Path) -> None:
    subprocess.run([rscript, Path(__file__).with_suffix(".R"), site, folder], check=True)
    for name, columns in _simulated().items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)


def lines() -> list[list[str]]:
    text = _MODELS
    for short, whole in _SHORT.items():
        text = text.replace(short, whole)
    return [[*map(str.strip, line.split(";")), "", ""][:5] for line in text.strip().splitlines()]


def is_trusted(line: Sequence[str], folder: Path, seed: int) -> bool:
    """Fit one model, and print its verdict and its CPU time."""
    vignette, table, formula, family, priors = line
    started = time.process_time()
    model = hyla.FormulaModel(
        formula,
        folder / f"{table}.csv",
        family or None,
        priors.split("&") if priors else None,
        factors=_FACTORS.get(table),
        ordered=_ORDERED.get(table),
        data2={"A": folder / "A.csv"} if "cov = A" in formula else None,
    )
    verdict = hyla.sample(model, seed=seed, quiet=True).verdict
    outcome = "good" if verdict.converged else "NOT GOOD"
    print(f"{outcome:8} {time.process_time() - started:5.0f} s  {vignette}: {formula}", flush=True)
    for problem in verdict.problems:
        print(f"    {problem}", flush=True)
    return verdict.converged


def main(rscript: Path, site: Path, seed: int, only: Sequence[str]) -> bool:
    chosen = [line for line in lines() if line[0] in only or not only]
    with tempfile.TemporaryDirectory() as name:
        write_tables(rscript, site, folder := Path(name))
        good = sum(is_trusted(line, folder, seed) for line in chosen)
    print(f"{good} of {len(chosen)} models ran to a good verdict.")
    return good == len(chosen)
