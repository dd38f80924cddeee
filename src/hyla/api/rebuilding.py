"""The model of a stored run, built again from its sources."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hyla.core.errors import InputError
from hyla.posterior.run import Origin


def has_model(origin: Origin) -> bool:
    return origin.method != "foreign" and not origin.settings.get("is_function")


def refuse_includes(sources: Mapping[str, str], folder: Path) -> None:
    """At once and with the file's name, since a report would go on without a model that cannot be built."""
    if "#include" in (program := sources.get("model.stan", "")):
        from hyla.stan.syntax.parser import parse

        parse(program, str(folder / "model" / "model.stan"), may_include=False)


def model_in(origin: Origin, sources: Mapping[str, str]) -> Any:
    try:
        if origin.method in ("trees", "stones"):
            from hyla.phylo.model import PhyloModel

            return PhyloModel.from_sources(sources)
        if origin.sections:
            from hyla.formula.model import FormulaModel

            return FormulaModel.from_sources(sources, origin.name)
        from hyla.stan.model import StanModel

        return StanModel.from_sources(sources, origin.name, origin.settings.get("data_seed", 1))
    except InputError:
        raise
    except (LookupError, ValueError, TypeError):
        raise InputError(
            "The run's model is missing or damaged.", "Copy the whole run folder again."
        ) from None
