"""BUGS programs by Hyla and by JAGS: whether their draws agree, and the least ESS for a CPU second."""

import math
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy import stats

import hyla
from conformance import jags_cases
from hyla.jags.building.names import check_names
from hyla.jags.syntax.parser import parse
from hyla.posterior.diagnostics.convergence import ess_bulk, ess_mean

_CHAINS, _FEWEST_DRAWS, _MOST_DRAWS, _SECONDS = 4, 1000, 25_000, 1
_SHARES = (0.1, 0.5, 0.9)
_FALSE_ALARMS = 0.001  # This is the chance that a program whose draws are all right fails.


class Draws(NamedTuple):
    """`columns` are shaped (chain, draw)."""

    columns: dict[str, np.ndarray]
    compiling: float
    sampling: float

    @property
    def least_ess(self) -> float:
        sizes = ess_bulk(np.array(list(self.columns.values())))
        return float(np.nanmin(sizes))


def _dump(values) -> str:
    lines = []
    for name, value in values.items():
        array = np.asarray(value, float)
        numbers = ", ".join("NA" if math.isnan(each) else repr(each) for each in array.ravel("F").tolist())
        shape = f", dim = c({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        lines.append(f"`{name}` <- structure(as.numeric(c({numbers})){shape})\n")
    return "".join(lines)


def _text(path: Path) -> str:
    return path.read_text(encoding="latin-1")


def by_jags(case, model, seed: int, with_glm: bool) -> Draws | str:
    """Its draws, or its error."""
    names = list(dict.fromkeys(each.partition("[")[0] for each in case.monitors))
    with TemporaryDirectory() as name:
        folder = Path(name)
        data = _dump(case.data) if isinstance(case.data, dict) else "\n".join(map(_text, case.data))
        init = _text(case.init) if case.init else _dump(case.latent or {})
        for file, text in {"data.R": data, "init.R": init, "monitor.txt": "\n".join([*names, ""])}.items():
            (folder / file).write_text(text, encoding="latin-1")
        shutil.copy(case.program, folder / "model.bug")
        numbers = seed, case.burnin, _FEWEST_DRAWS, _MOST_DRAWS, _SECONDS, int(with_glm)
        command = ["Rscript", str(Path(__file__).with_name("jags.R")), name, *map(str, numbers)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            return " ".join(done.stderr.split())[-150:]
        compiling, sampling, draws = map(float, done.stdout.split()[-3:])
        values, columns = np.fromfile(folder / "draws.bin"), {}
    arrays = model.posterior.network.arrays
    for each in names:
        elements = arrays.elements(each).ravel("F")
        own, values = np.split(values, [len(elements) * int(draws) * _CHAINS])
        columns |= dict(
            zip(
                map(arrays.name_of, elements),
                own.reshape(_CHAINS, int(draws), -1).transpose(2, 0, 1),
                strict=True,
            )
        )
    return Draws(columns, compiling, sampling)


def _kept_or_run(case, model, seed: int, with_glm: bool, keep: Path | None) -> Draws | str:
    if keep and (path := keep / f"{case.name}-{seed}{'-glm' if with_glm else ''}.npz").exists():
        with np.load(path) as kept:
            return Draws(dict(zip(kept["names"].tolist(), kept["draws"], strict=True)), *kept["seconds"])
    found = by_jags(case, model, seed, with_glm)
    if keep and isinstance(found, Draws):
        keep.mkdir(parents=True, exist_ok=True)
        np.savez(path, names=list(found.columns), draws=list(found.columns.values()), seconds=found[1:])
    return found


def by_hyla(case, seed: int) -> tuple[Draws, hyla.Fit]:
    model = hyla.JagsModel(case.program, case.data, case.monitors)
    options = {} if model.target.dimension else {"chains": _CHAINS, "draws": _MOST_DRAWS}
    fit = hyla.sample(model, seed=seed, threads=1, quiet=True, init=case.init, **options)
    found = fit.to_json()
    return Draws(
        {name: fit[name] for name in found["parameters"]},
        found["seconds"]["compile"],
        found["seconds"]["sample"],
    ), fit


def largest_error(ours: Draws, theirs: Draws) -> tuple[float, float, str]:
    """The largest gap in standard errors, its limit, and its quantity.

    The gaps are in the probability of lying below three quantiles, which have errors even under heavy tails.
    """
    gaps = {}
    for name, own in ours.columns.items():
        pooled = np.concatenate([own.ravel(), theirs.columns[name].ravel()])
        for limit in np.unique(np.quantile(pooled, _SHARES, method="lower")):
            below = [
                (each <= limit + 1e-9 * abs(limit)).astype(float) for each in (own, theirs.columns[name])
            ]
            sizes = [np.nan_to_num(ess_mean(each[None])[0], nan=each.size) for each in below]
            share = np.average([each.mean() for each in below], weights=sizes)
            if 0 < share < 1:
                error = math.sqrt(share * (1 - share) * sum(1 / each for each in sizes))
                gaps[name, limit] = abs(below[0].mean() - below[1].mean()) / error
    worst = max(gaps, key=gaps.get)
    return gaps[worst], stats.norm.isf(_FALSE_ALARMS / 2 / len(gaps)), worst[0]


def _compared(case, seed: int, keep: Path | None) -> tuple[bool, float, float] | None:
    """Whether they agree, and the ratios of their speeds without and with compiling; None if JAGS fails."""
    try:
        ours, fit = by_hyla(case, seed)
    except hyla.InputError as error:
        print(f"{case.name:20} FAILED: {error}")
        return False, math.nan, math.nan
    runs = [_kept_or_run(case, fit.model, seed, with_glm, keep) for with_glm in (False, True)]
    if not (done := [each for each in runs if isinstance(each, Draws)]):
        print(f"{case.name:20} JAGS does not run it: {runs[0]}")
        return None
    done = [each._replace(columns={name: each.columns[name] for name in ours.columns}) for each in done]
    theirs = max(done, key=lambda each: each.least_ess / each.sampling)
    # Either run may be off: on the epilepsy data the plain one sticks, and that with glm is slightly biased.
    gap, limit, name = min(largest_error(ours, each) for each in done)
    rates = [each.least_ess / each.sampling for each in (ours, theirs)]
    whole = [each.least_ess / (each.compiling + each.sampling) for each in (ours, theirs)]
    print(
        f"{case.name:20} {'agrees' if gap < limit else 'DIFFERS':8} {gap:5.1f} of {limit:.1f} at {name:18}"
        f" {'trusted' if fit.verdict.converged else 'untrusted':10}"
        f" {ours.compiling:5.2f} + {ours.sampling:5.2f} s"
        f" {rates[0]:9.1f} {rates[1]:9.1f} ESS/s {rates[0] / rates[1]:8.2f} {whole[0] / whole[1]:8.2f}",
        flush=True,
    )
    return gap < limit, rates[0] / rates[1], whole[0] / whole[1]


def main(examples: Path, only: list[str], seed: int, keep: Path | None) -> bool:
    """`examples` is a checkout of nimble-dev/nimble, or its folder classic-bugs."""
    folder = next(examples.rglob("classic-bugs"), examples)
    hyla.sample(hyla.JagsModel(code="model { x ~ dnorm(0, 1); y ~ dnorm(x, 1) }", data={"y": 0}), quiet=True)
    print(
        "The last columns: the least ESS a second of Hyla and of JAGS, their ratio, and that with compiling."
    )
    passed, ratios = True, []
    for title, cases, needed in (("Classic", jags_cases.classic(folder), 0.95), ("Own", jags_cases.own(), 1)):
        found = [_compared(each, seed, keep) for each in cases if not only or each.name in only]
        found = [each for each in found if each]
        print(f"{title}: {sum(each[0] for each in found)} of {len(found)} that JAGS runs agree.\n")
        passed &= sum(each[0] for each in found) >= needed * len(found)
        ratios += [each[1:] for each in found]
    for title, own in zip(("sampling", "compiling too"), np.transpose(ratios), strict=True):
        mean = np.exp(np.nanmean(np.log(own)))
        print(
            f"By {title}, Hyla is {mean:.1f} times as fast (geometric mean),"
            f" and slower on {(own < 1).sum()} of {len(own)}."
        )
    return passed


def parses(book: Path) -> bool:
    """Whether nearly all the programs that the R scripts in a folder write with cat() can be read."""
    count, failures = 0, 0
    for script in sorted(book.rglob("*.R")):
        for text in jags_cases.programs_in(_text(script)):
            count += 1
            try:
                check_names(parse(text, script.name))
            except hyla.InputError as error:
                failures += 1
                print(error)
    print(f"{count - failures} of {count} programs parse, and use only known functions and distributions.")
    return bool(count) and failures <= 0.05 * count
