"""One gradient of each kind of term, family and prior: Hyla's program beside stanli's fast mode on brms's.

The two programs have the same parameters and density, which `conformance brms` checks.
"""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import stanli

from benchmarks.gradients import microseconds
from conformance.brms import answers, peer_data
from conformance.brms_cases import Case, listed_cases, model_of, write_inputs

# For each number of rows, STEPS sets the number of points of an exact process: 41 and 321.
SIZES = {150: 25, 3000: 200}
MODELS = """
rescor: bf(mvbind(y, w, z) ~ x + (1 | p | id)) + set_rescor(TRUE)
rescor, no groups: bf(mvbind(y, w) ~ x + f) + set_rescor(TRUE)
subset: bf(y | subset(l) ~ x + (1 | i | id)) + bf(k ~ x + (1 | i | id), family = poisson())
horseshoe: y ~ (x + z + w + f + g)^2 ; gaussian() ; prior(horseshoe())
R2D2: l ~ (x + z + w + f + g)^2 ; bernoulli() ; prior(R2D2())
gp, exact: y ~ gp(round(x * STEPS), cov = "matern32")
gp, approximate: y ~ gp(x, k = 20)
ar: y ~ x + ar(t, id, p = 2)
ma: y ~ x + ma(t, id)
arma: y ~ x + arma(t, id)
ar, cov: y ~ x + ar(t, id, cov = TRUE)
arma, cov: y ~ x + arma(t, id, cov = TRUE) ; student()
ar, latent: k ~ x + ar(t, id, cov = TRUE) ; poisson()
cosy: y ~ x + cosy(t, id)
unstr: y ~ x + unstr(t, id)
car: y ~ x + car(W, gr = id)
car, bym2: k ~ x + car(W, gr = id, type = "bym2") ; poisson()
mm: y ~ x + (x | mm(g, h, weights = cbind(w, p)))
gr(by): y ~ x + (x | gr(id, by = arm))
me: y ~ me(x, w) + me(z, p)
mi: bf(y ~ z + mi(gap)) + bf(gap | mi() ~ x) + set_rescor(FALSE)
mo by group: y ~ mo(m) + (mo(m) | id)
t2: y ~ t2(x, z)
s, cr: y ~ s(x, bs = "cr")
s, cc: y ~ s(x, bs = "cc")
s, ps: y ~ s(x, bs = "ps")
s, re: y ~ x + s(g, bs = "re")
s, fs: y ~ s(x, g, bs = "fs", k = 5)
bs, ns: y ~ bs(x, df = 5) + ns(z, df = 4)
rate: k | rate(w) ~ x ; negbinomial()
thres: m | thres(gr = f) ~ x ; cumulative()
cs: o ~ x + cs(z) ; sratio()
cratio: o ~ x + z ; cratio()
acat: o ~ x + z ; acat()
hurdle_cumulative: k ~ x + z ; hurdle_cumulative()
dirichlet: cbind(s1, s2, s3) ~ x ; dirichlet()
multinomial: cbind(k, m, n) | trials(k + m + n) ~ x ; multinomial()
shifted_lognormal: rt ~ x + z ; shifted_lognormal()
inverse.gaussian: w ~ x + z ; inverse.gaussian("log")
von_mises: turn ~ x + z ; von_mises()
asym_laplace: y ~ x + z ; asym_laplace()
cox: w | cens(l) ~ x + z ; cox()
wiener: rt | dec(l) ~ x + z ; wiener()
mixture: y ~ x ; mixture(gaussian, gaussian)
decomp: bf(y ~ x * f, decomp = "QR")
"""


def _write_lattice(folder: Path, count: int) -> None:
    """The series are the locations, in rows of ten."""
    row, column = np.divmod(np.arange(count), 10)
    steps = abs(np.subtract.outer(row, row)) + abs(np.subtract.outer(column, column))
    pd.DataFrame((steps == 1).astype(int), *[range(1, count + 1)] * 2).to_csv(folder / "W.csv")


def compare(case: Case, answer: dict, folder: Path) -> list[float]:
    """The microseconds of each, where all coordinates are 0.2."""
    target = model_of(case, folder).target_for(prior_only=False, grid=False)
    peer = stanli.Model(stan_code=answer["code"], data=peer_data(answer), fast_math=True)
    position, gradient = np.full(target.dimension, 0.2), np.empty(target.dimension)
    if not np.isfinite(peer.log_prob_grad(position)[0]):
        raise RuntimeError("The point is rejected, so its time would mislead.")
    density = target.density("sampling", gradient=True)
    address = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p).value
    return microseconds(
        (density.address, density.context, position, gradient, density.new_workspace()),
        (address, ctypes.cast(peer._m, ctypes.c_void_p).value, position, np.empty(1), gradient),
    )


def _for_peer(case: Case) -> Case:
    """stanli lacks the QR decomposition. brms's program without it does the same work for each gradient."""
    return case[0].replace(', decomp = "QR"', ""), case[1], case[2]


def main(rscript: Path, only: Sequence[str] = ()) -> None:
    lines = dict(line.split(": ", 1) for line in MODELS.strip().splitlines())
    for rows, steps in SIZES.items():
        chosen = {name: line for name, line in lines.items() if name in only or not only}
        cases = listed_cases("\n".join(chosen.values()).replace("STEPS", str(steps)))
        print(f"One gradient on {rows:,} rows, in microseconds of CPU time")
        print(f"{'':18} {'Hyla':>9} {'stanli':>9} {'ratio':>6}")
        with TemporaryDirectory() as name:
            write_inputs(folder := Path(name), rows)
            _write_lattice(folder, rows // 5)
            found = answers(rscript, list(map(_for_peer, cases)), folder)
            for label, case, answer in zip(chosen, cases, found, strict=True):
                own, peer = compare(case, answer, folder)
                print(f"{label:18} {own:9.2f} {peer:9.2f} {peer / own:6.1f}", flush=True)
        print()
