"""How a regression is shown: what was fitted to which rows, and the layout of brms's table."""

from collections.abc import Mapping, Sequence

from hyla.core.description import Description, Entry, Reference
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import KINDS, Output
from hyla.formula.program.priors import PriorTable
from hyla.formula.regression import Regression

_BRMS = Reference(
    "Bürkner 2017",
    "Bürkner PC (2017). brms: an R package for Bayesian multilevel models using Stan. Journal of Statistical "
    "Software 80(1).",
)
_FELSENSTEIN = Reference(
    "Felsenstein 1985",
    "Felsenstein J (1985). Phylogenies and the comparative method. The American Naturalist 125:1-15.",
)


def _coding(regression: Regression) -> list[str]:
    family, levels, name = regression.family, regression.categories, regression.specification.response
    if family.is_ordinal:
        return [f"{name}: {' < '.join(levels)}"]
    if family.is_categorical:
        return [f"{name}: against {levels[regression.logits.index(None)]}"]
    return [f"{name}: {levels[1]} is a success"] if levels and levels[1] not in ("1", "TRUE") else []


def _factors(regression: Regression) -> list[str]:
    found = []
    for key, known in regression.scope.learned.items():
        name = key.removeprefix("levels of ")
        if (
            name != key
            and not name.startswith("the group ")
            and name != str(regression.specification.response)
        ):
            levels = known["levels"]
            found.append(f"{name}: " + (" < ".join(levels) if known["ordered"] else listed(levels, 8)))
    return found


def heading(regression: Regression, formula: str) -> dict[str, str]:
    family, scope = regression.family, regression.scope
    linked = [name for name in regression.predictors if name not in regression.outline.nonlinear_parameters]
    links = (f"{name} = {family.link('mu' if name in regression.logits else name)}" for name in linked)
    dropped = len(scope.frame) - len(scope)
    rows = f"{len(scope):,} row{'s' * (len(scope) != 1)}"
    rows += f"; {dropped:,} more dropped for missing values ({regression.describe_gaps()})" if dropped else ""
    groups = [
        f"{name} ({len(blocks[0].grouping.known_levels(scope)):,} levels)"
        for name, blocks in regression.blocks.by_group.items()
    ]
    lines = {
        "Formula": " ".join(formula.split()),
        "Family": f"{family.name} ({'; '.join(links)})",
        "Data": rows,
        "Columns": "; ".join(f"{name} is '{heading}'" for name, heading in scope.frame.headings.items()),
        "Response": "; ".join(_coding(regression)),
        "Factors": "; ".join(_factors(regression)),
        "Groups": ", ".join(groups),
    }
    if blocks := regression.blocks.phylogenetic:
        tips = {block.grouping.name: str(block.pruned) for block in blocks}
        lines |= {"Trees": blocks[0].whole.origin, "Rooted": blocks[0].whole.rooting}
        lines["Tips"] = "; ".join(f"for {name}, " * (len(tips) > 1) + text for name, text in tips.items())
    return {title: text for title, text in lines.items() if text}


def description(heading: Mapping[str, str], priors: PriorTable) -> Description:
    sentences = [f"The family was {heading['Family']}, and the data were {heading['Data']}."]
    references, statements = [_BRMS], priors.statements()
    if "Trees" in heading:
        references.append(_FELSENSTEIN)
        sentences.append(
            f"Species effects followed Brownian motion ({_FELSENSTEIN}) on trees ({heading['Trees']}) that "
            f"were rooted {heading['Rooted']}, pruned, and scaled to a mean depth of 1."
        )
    sentences.append(f"The priors were: {'; '.join(text for text, _ in statements)}.")
    printed = [f"{text} (default)" if is_default else text for text, is_default in statements]
    entries = [*(Entry(*each) for each in heading.items()), Entry("Priors", items=printed)]
    action = f"The regression {heading['Formula']}, in the notation of brms ({_BRMS}), was fitted"
    return Description(entries, action, sentences, references)


def sections(regression: Regression, outputs: Sequence[Output]) -> dict[str, dict[str, str]]:
    """Under each title, the label of each column."""

    def columns(*kinds: str) -> list[str]:
        chosen = sorted(
            (each for each in outputs if each.kind in kinds), key=lambda each: KINDS.index(each.kind)
        )
        return [name for each in chosen for name in each.variable.column_names()]

    def unprefixed(*kinds: str) -> dict[str, str]:
        return {name: name.partition("_")[2] for name in columns(*kinds)}

    found = {
        "Smoothing Spline Hyperparameters": {
            name: f"sds({label})" for name, label in unprefixed("sds").items()
        }
    }
    for group, blocks in sorted(regression.blocks.by_group.items()):
        labels = {block.sd_name(each): f"sd({each.name})" for block in blocks for each in block.effects}
        for block in blocks:
            labels |= {
                name: f"cor({block.effects[j].name},{block.effects[k].name})" for j, k, name in block.pairs()
            }
        found[f"Multilevel Hyperparameters of {group}"] = labels
    found["Regression Coefficients"] = unprefixed("b_Intercept", "b", "bs", "bsp")
    found["Monotonic Simplex Parameters"] = unprefixed("simo")
    found["Further Distributional Parameters"] = {name: name for name in columns("dpar")}
    found["Phylogenetic Signal"] = {name: f"signal({label})" for name, label in unprefixed("signal").items()}
    return {title: labels for title, labels in found.items() if labels}
