"""How a regression is shown: what was fitted to which rows, and the layout of brms's table."""

from collections.abc import Mapping, Sequence

from hyla.core.description import Description, Entry, Reference
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output
from hyla.formula.program.priors import PriorTable
from hyla.formula.regression import Regression
from hyla.formula.response import Response

_BRMS = Reference(
    "Bürkner 2017",
    "Bürkner PC (2017). brms: an R package for Bayesian multilevel models using Stan. Journal of Statistical "
    "Software 80(1).",
)
_FELSENSTEIN = Reference(
    "Felsenstein 1985",
    "Felsenstein J (1985). Phylogenies and the comparative method. The American Naturalist 125:1-15.",
)


def _factors(response: Response) -> list[str]:
    found = []
    for key, known in response.scope.learned.items():
        name = key.removeprefix("levels of ")
        if name not in (key, str(response.specification.response)) and not name.startswith("the group "):
            levels = known["levels"]
            found.append(f"{name}: " + (" < ".join(levels) if known["ordered"] else listed(levels, 8)))
            if coding := response.scope.learned.get(f"contrasts of {name}"):
                found[-1] += f" ({coding} coding)" if isinstance(coding, str) else " (your own coding)"
    return found


def _family(response: Response) -> str:
    family = response.family
    linked = [name for name in response.predictors if name not in response.outline.nonlinear_parameters]
    links = (f"{name} = {family.links.get(name) or family.link('mu')}" for name in linked)
    return f"{family.name} ({'; '.join(links)})" + (f" for {response.resp}" if response.resp else "")


def _rows(regression: Regression) -> str:
    scope = regression.all_rows
    parts = [f"{len(scope):,} rows" if len(scope) != 1 else "1 row"]
    for each in regression.responses.values():
        if each.all_rows is not scope:
            parts.append(f"{len(each.all_rows):,} of them for {each.specification.response}")
        if missing := len(each.all_rows) - len(each.scope):
            parts.append(f"{each.specification.response} is estimated in {missing:,}")
    if dropped := len(scope.frame) - len(scope):
        parts.append(f"{dropped:,} more dropped for missing values ({regression.describe_gaps()})")
    return "; ".join(parts)


def heading(regression: Regression, formula: str) -> dict[str, str]:
    responses, scope = regression.responses.values(), regression.all_rows
    groups = [
        f"{name} ({len(blocks[0].grouping.known_levels(scope)):,} levels)"
        for name, blocks in regression.blocks.by_group.items()
    ]
    codings = ((each.specification.response, each.family.coding()) for each in responses)
    lines = {
        "Formula": " ".join(formula.split()),
        "Family": ", ".join(map(_family, responses))
        + (", with correlated residuals" if regression.rescor else ""),
        "Data": _rows(regression),
        "Columns": "; ".join(f"{name} is '{heading}'" for name, heading in scope.frame.headings.items()),
        "Response": "; ".join(f"{response}: {coding}" for response, coding in codings if coding),
        "Factors": "; ".join(dict.fromkeys(text for each in responses for text in _factors(each))),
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
