"""How a regression is shown: what was fitted to which rows, and the layout of brms's table."""

from collections.abc import Mapping, Sequence

from hyla.core.description import Description, Entry, Reference
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output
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


def _factors(regression: Regression) -> list[str]:
    found = []
    for key, known in regression.scope.learned.items():
        name = key.removeprefix("levels of ")
        if name not in (key, str(regression.specification.response)) and not name.startswith("the group "):
            levels = known["levels"]
            found.append(f"{name}: " + (" < ".join(levels) if known["ordered"] else listed(levels, 8)))
    return found


def heading(regression: Regression, formula: str) -> dict[str, str]:
    family, scope = regression.family, regression.scope
    linked = [name for name in regression.predictors if name not in regression.outline.nonlinear_parameters]
    links = (f"{name} = {family.link('mu' if name in regression.means else name)}" for name in linked)
    dropped = len(scope.frame) - len(scope)
    rows = f"{len(scope):,} rows" if len(scope) != 1 else "1 row"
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
        "Response": f"{regression.specification.response}: {family.coding()}" if family.coding() else "",
        "Factors": "; ".join(_factors(regression)),
        "Groups": ", ".join(groups),
    }
    if blocks := regression.blocks.phylogenetic:
        tips = {block.grouping.name: str(block.pruned) for block in blocks}
        lines |= {"Trees": blocks[0].whole.origin, "Rooted": blocks[0].whole.rooting}
        shown = [f"for {name}, {text}" for name, text in tips.items()] if len(tips) > 1 else tips.values()
        lines["Tips"] = "; ".join(shown)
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


def sections(outputs: Sequence[Output]) -> dict[str, dict[str, str]]:
    """Under each title of the summary, the label of each column."""
    found: dict[tuple[int, str], dict[str, str]] = {}
    for output in sorted(outputs, key=lambda output: output.kind.place):
        if section := output.kind.section:
            labels = {name: output.kind.label(name) for name in output.variable.column_names()}
            found.setdefault(section, {}).update(labels)
    return {title: found[place, title] for place, title in sorted(found)}
