"""The kinds of model: from what a user gives, or built again from the sources of a stored run."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hyla.core.errors import InputError
from hyla.core.model import Model, ModelKind
from hyla.methods.function_model import FunctionModel
from hyla.posterior.run import Origin

# Each is imported on first use, since a run needs only its own.
_CLASSES: dict[ModelKind, str] = {
    "stan": "hyla.stan.model:StanModel",
    "jags": "hyla.jags.model:JagsModel",
    "formula": "hyla.formula.model:FormulaModel",
    "trees": "hyla.phylo.model:PhyloModel",
    "function": "hyla.methods.function_model:FunctionModel",
}


def model_of(given: object, options: Mapping[str, Any]) -> Model:
    if callable(given) and not isinstance(given, type):
        return FunctionModel(given, options)
    if not isinstance(given, Model):
        remedy = "Give a StanModel, JagsModel, FormulaModel or PhyloModel, or a function for a log density."
        raise InputError(f"A {type(given).__name__} is not a model.", remedy)
    if options.get("gradient") is not None:
        raise InputError("The model has its own gradient.", "Leave gradient= out.")
    return given


def refuse_includes(sources: Mapping[str, str], folder: Path) -> None:
    """Refuse at once, since a report would otherwise go on without the model that it cannot build."""
    if "#include" in (program := sources.get("model.stan", "")):
        from hyla.stan.syntax.parser import parse

        parse(program, str(folder / "model" / "model.stan"), may_include=False)


def stored_model(origin: Origin, sources: Mapping[str, str]) -> Model:
    try:
        kind: type[Model] = resolve_name(_CLASSES[origin.model])  # type: ignore[index]
        return kind.from_sources(sources, origin.name, origin.settings.get("data_seed", 1))
    except InputError:
        raise
    except (LookupError, ValueError, TypeError):
        remedy = "Copy the whole run folder again."
        raise InputError("The run's model is missing or damaged.", remedy) from None
