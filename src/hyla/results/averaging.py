"""The options that marginal means, contrasts and slopes share."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

from hyla.core.errors import InputError, check_probability, suggest
from hyla.formula.prediction.group_choice import Groups

Predictors: TypeAlias = str | Sequence[str] | None
PredictorValues: TypeAlias = Mapping[str, str | float | Sequence[str | float]]
ComparisonName: TypeAlias = Literal["pairwise", "revpairwise", "trt.vs.ctrl", "consec", "eff"]
# Under its name, a contrast has a weight for each level, or for some levels by name.
Comparisons: TypeAlias = ComparisonName | Mapping[str, Sequence[float] | Mapping[str, float]]


class AveragingOptions(TypedDict, total=False):
    kind: Literal["mean", "linear"]
    conditions: PredictorValues | None
    over: Literal["grid", "data"] | None
    groups: Groups | None
    parameter: str | None
    resp: str | None
    prob: float
    summary: bool


def check_options(options: AveragingOptions) -> None:
    known = list(AveragingOptions.__annotations__)
    for name in options.keys() - known:
        remedy = suggest(name, known, f"The options are {', '.join(known)}.")
        raise InputError(f"There is no option '{name}'.", remedy)
    if (kind := options.get("kind", "mean")) not in ("mean", "linear"):
        remedy = 'Use "mean" for the scale of the response, or "linear" for that of the link.'
        raise InputError(f"An average cannot be of the kind '{kind}'.", remedy)
    if (over := options.get("over")) not in (None, "grid", "data"):
        raise InputError(f"An average cannot be over '{over}'.", 'Use "grid" or "data".')
    if not isinstance(options.get("conditions"), Mapping | None):
        raise InputError("The conditions name no predictor.", 'Write, for one, conditions={"age": [20, 40]}.')
    check_probability(options.get("prob", 0.95))
