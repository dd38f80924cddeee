"""A run as CmdStan's CSV files, one for each chain, which cmdstanpy, cmdstanr and ArviZ read."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from hyla.core.errors import InputError
from hyla.posterior.run import Run

_STATISTICS = [
    "lp__",
    "accept_stat__",
    "stepsize__",
    "treedepth__",
    "n_leapfrog__",
    "divergent__",
    "energy__",
]

# Readers want CmdStan's settings in comments. The metric is Hyla's own, so none is claimed.
_SETTINGS = """\
Written by Hyla {version} ({method}) in CmdStan's format
stan_version_major = 2
stan_version_minor = 39
stan_version_patch = 0
model = {name}_model
method = sample
  sample
    num_samples = {draws}
    num_warmup = 0
    save_warmup = false
    thin = 1
    adapt
      engaged = false
    algorithm = {algorithm}
      hmc
        engine = nuts
          nuts
            max_depth = {depth}
        metric = unit_e
    num_chains = 1
id = {chain}
random
  seed = {seed}"""
_ADAPTATION = "Adaptation terminated\nStep size = {step}\nNo free parameters for unit metric"
_TIMES = """
 Elapsed Time: 0 seconds (Warm-up)
               {0:.3f} seconds (Sampling)
               {0:.3f} seconds (Total)
"""


def _commented(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.split("\n"))


def _model_columns(run: Run) -> dict[str, int]:
    """CmdStan's name for each column, with the first index fastest."""
    columns = {}
    for variable in run.variables:
        if variable.name not in _STATISTICS:
            names = np.array(variable.column_names(), object).reshape(variable.shape).ravel("F")
            for name in names:
                columns[re.sub(r"[\[,]", ".", name.replace(".", ":").removesuffix("]"))] = run.columns[name]
    return columns


def write_cmdstan_csv(run: Run, folder: str | PathLike[str]) -> list[Path]:
    if run.taxa or not run.has_estimates:
        raise InputError("Only the draws of a Stan program have this format.", "Use fit.to_pandas().", folder)
    name, is_nuts = re.sub(r"\W", "_", run.origin.name, flags=re.ASCII), "divergent__" in run.columns
    paths = [Path(folder) / f"{name}-{chain + 1}.csv" for chain in range(run.runs)]
    for path in filter(Path.exists, paths):
        raise InputError("The file is already there.", "Name another folder.", path)
    Path(folder).mkdir(parents=True, exist_ok=True)
    statistics, columns = _STATISTICS if is_nuts else _STATISTICS[:2], _model_columns(run)
    for chain, (path, draws) in enumerate(zip(paths, run.kept(), strict=True), 1):
        leading = [
            draws[:, run.columns[each]] if each in run.columns else np.zeros(len(draws))
            for each in statistics
        ]
        settings = _SETTINGS.format(
            version=run.origin.version,
            method=run.origin.method,
            name=name,
            draws=len(draws),
            algorithm="hmc" if is_nuts else "fixed_param",
            depth=run.origin.settings.get("max_treedepth", 10),
            chain=chain,
            seed=run.origin.seed,
        )
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.write(_commented(settings) + ",".join([*statistics, *columns]) + "\n")
            file.write(_commented(_ADAPTATION.format(step=leading[2][0])) if is_nuts else "")
            np.savetxt(file, np.column_stack([*leading, draws[:, list(columns.values())]]), "%.17g", ",")
            file.write(_commented(_TIMES.format(run.seconds.get("sample", 0) / run.runs)))
    return paths
