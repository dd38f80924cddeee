"""A run as CmdStan's CSV files, each with its settings in JSON beside it, which cmdstanpy and ArviZ read."""

import json
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hyla.core.errors import InputError
from hyla.core.variable import Variable
from hyla.formats.logs.arviz import STATISTICS
from hyla.posterior.export.decimals import csv_lines
from hyla.posterior.export.newick import new_files, require_draws
from hyla.posterior.run import Run

_STATISTICS = list(STATISTICS)
_SETTINGS = "_config.json"
_STAN_VERSION = {"major": "2", "minor": "39", "patch": "0"}
_ADAPTATION = "Adaptation terminated\nStep size = {step}\nNo free parameters for unit metric"
_TIMES = """
 Elapsed Time: 0 seconds (Warm-up)
               {0:.3f} seconds (Sampling)
               {0:.3f} seconds (Total)
"""


def _commented(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.split("\n"))


def _settings(run: Run, path: Path, chain: int, is_nuts: bool) -> dict[str, Any]:
    """What readers expect of CmdStan, in its own nesting. The metric is Hyla's own, so none is claimed."""
    engine = {"value": "nuts", "nuts": {"max_depth": run.origin.settings.get("max_treedepth", 10)}}
    hmc = {"value": "hmc", "hmc": {"engine": engine, "metric": {"value": "unit_e"}}}
    warmup = max(run.skipped, 1)  # cmdstanpy 1 refuses a warm-up of 0.
    sample = {"num_samples": run.length - run.skipped, "num_warmup": warmup, "save_warmup": False, "thin": 1}
    algorithm = hmc if is_nuts else {"value": "fixed_param"}
    return {
        "method": {"value": "sample", "sample": sample | {"algorithm": algorithm, "num_chains": 1}},
        "id": chain,
        "random": {"seed": run.origin.seed},
        "output": {"file": path.name},
    }


def _indented(settings: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, setting in settings.items():
        value = setting.get("value") if isinstance(setting, dict) else setting
        if name != "value":
            shown = "false" if value is False else value
            yield indent + (name if value is None else f"{name} = {shown}")
        if isinstance(setting, dict):
            yield from _indented(setting, indent + "  ")


def _model_columns(run: Run) -> dict[str, int]:
    """CmdStan's name for each column, with the first index fastest."""
    columns = {}
    for variable in run.variables:
        if variable.name not in _STATISTICS:
            # Its indices are numbers, and in a name a dot, a comma or a quotation mark means something else.
            stem = re.sub(r"[^\w:]", lambda odd: f"_x{ord(odd[0]):x}_", variable.name.replace(".", ":"))
            numbered = Variable("", variable.shape).column_names()
            places = variable.shaped(np.array([run.columns[name] for name in variable.column_names()], float))
            names = np.array(numbered, object).reshape(variable.shape).ravel("F")
            for name, place in zip(names, places.ravel("F"), strict=True):
                columns[stem + re.sub(r"[\[,]", ".", name.removesuffix("]"))] = int(place)
    return columns


def write_cmdstan_csv(run: Run, folder: str | PathLike[str]) -> list[Path]:
    if run.is_phylogeny:
        raise InputError("CmdStan's format cannot hold trees.", "Use fit.export(folder) or fit.to_pandas().")
    require_draws(run)
    name, is_nuts = re.sub(r"\W", "_", run.origin.name, flags=re.ASCII), "divergent__" in run.columns
    names = [f"{name}-{chain + 1}{ending}" for ending in (".csv", _SETTINGS) for chain in range(run.runs)]
    paths = new_files(folder, names)[: run.runs]
    statistics, columns = _STATISTICS if is_nuts else _STATISTICS[:2], _model_columns(run)
    for chain, (path, draws) in enumerate(zip(paths, map(np.asarray, run.kept()), strict=True), 1):
        zeros = np.zeros(len(draws))
        leading = [draws[:, run.columns[each]] if each in run.columns else zeros for each in statistics]
        settings = _settings(run, path, chain, is_nuts)
        versions = {f"stan_{part}_version": number for part, number in _STAN_VERSION.items()}
        beside = json.dumps(versions | {"model_name": f"{name}_model"} | settings, indent=1)
        path.with_name(path.stem + _SETTINGS).write_text(beside, encoding="utf-8")
        head = [f"Written by Hyla {run.origin.version} ({run.origin.method}) in CmdStan's format"]
        head += [f"stan_version_{part} = {number}" for part, number in _STAN_VERSION.items()]
        head += [f"model = {name}_model", *_indented(settings)]
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.write(_commented("\n".join(head)) + ",".join([*statistics, *columns]) + "\n")
            file.write(_commented(_ADAPTATION.format(step=leading[2][0])) if is_nuts else "")
            file.writelines(csv_lines(np.column_stack([*leading, draws.take(list(columns.values()), 1)])))
            file.write(_commented(_TIMES.format(run.seconds.get("sample", 0) / run.runs)))
    return paths
