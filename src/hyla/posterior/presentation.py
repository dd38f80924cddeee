"""A run's results as text for people, and as JSON for programs."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hyla.core.terminal import escaped, escaped_cell
from hyla.formats.logs.log import counted as counted
from hyla.posterior.estimates import Estimate, summarise, tree_shares
from hyla.posterior.export.mrbayes.indicators import is_indicator, is_protein_model
from hyla.posterior.methods import facts_of
from hyla.posterior.run import COEFFICIENTS_SECTION, Run
from hyla.posterior.selection import Names, selected
from hyla.posterior.stones import evidence
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.trees.sample import SummaryTree, TreeSample
from hyla.posterior.verdict import judge

# A table longer than this shows only the first elements of each variable.
_MOST_ROWS = 100
_MOST_TIPS_DRAWN = 100  # A larger tree would fill screens, so it is printed as Newick.
_FIGURES_IN_JSON = ("mean", "sd", "median", "eti", "hpd", "rhat", "ess_bulk", "ess_tail", "mcse_mean")


def modes(run: Run) -> dict[str, float]:
    return dict(zip(run.columns, run.mode, strict=False))


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def figure(value: float, scale: float) -> str:
    """The value as text, to about three significant digits of `scale`."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if not 0 < scale < math.inf or not 1e-5 < max(abs(value), scale) < 1e9:
        return f"{value:.6g}" if abs(value) < 1e15 else f"{value:.3g}"
    return f"{value:.{min(max(2 - math.floor(math.log10(scale)), 0), 12)}f}"


def interval(median: float, lower: float, upper: float) -> str:
    return "{} ({} to {})".format(*(figure(each, upper - lower) for each in (median, lower, upper)))


def _cells(estimate: Estimate, mode: float) -> list[str]:
    spread = [estimate.mean, estimate.sd, estimate.median, *estimate.eti, *estimate.hpd]
    cells = [figure(value, estimate.sd) for value in (mode, *spread)]
    values = estimate.rhat, estimate.ess_bulk, estimate.ess_tail, estimate.mcse_mean
    checks = zip(values, (".3f", ".0f", ".0f", ".2g"), strict=True)
    figures = ["" if math.isnan(value) else format(value, form) for value, form in checks]
    return cells + (["constant", *figures[1:]] if estimate.sd == 0 else figures)


def _without_empty_columns(header: list[str], rows: list[list[str]]) -> list[list[str]]:
    filled = [number for number in range(len(header)) if any(row[number] for row in rows if row[1:])]
    return [[row[number] for number in filled] if row[1:] else row for row in (header, *rows)]


def _regression_table(run: Run, prob: float) -> list[list[str]]:
    """The table in the layout of brms's summary."""
    estimates, best, shares, rows = summarise(run, prob), modes(run), tree_shares(run), []
    header = ["", "MAP", "Estimate", "Est.Error", f"l-{percent(prob)} CI", f"u-{percent(prob)} CI"]
    for title, labels in run.origin.sections.items():
        rows.append([title])
        for name, label in labels.items():
            cells = _cells(estimates[name], best.get(name, math.nan))
            share = f"{shares[name]:.0%}" if shares.get(name, math.nan) >= 0 else ""
            rows.append([label, *cells[:3], *cells[4:6], *cells[8:11], share])
    return _without_empty_columns([*header, "Rhat", "Bulk_ESS", "Tail_ESS", "From_trees"], rows)


def table(run: Run, prob: float, most_rows: int = _MOST_ROWS, names: Names = None) -> list[list[str]]:
    """The header and the rows. A row of one cell is a title."""
    if run.origin.is_formula and names is None:
        return _regression_table(run, prob)
    estimates, best = selected(run, summarise(run, prob), names), modes(run)
    ends = percent((1 - prob) / 2), percent((1 + prob) / 2)
    header = ["", "MAP", "mean", "sd", "median", *ends, "HPD from", "to"]
    header += ["R-hat", "bulk ESS", "tail ESS", "MCSE"]
    sizes, shown = Counter(name.partition("[")[0] for name in estimates), Counter[str]()
    rows, elements = [], most_rows // 10
    for name, estimate in estimates.items():
        variable = name.partition("[")[0]
        shown[variable] += 1
        if names is not None or len(estimates) <= most_rows or shown[variable] <= elements:
            rows.append([name, *_cells(estimate, best.get(name, math.nan))])
        elif shown[variable] == elements + 1:
            rows.append([f"({sizes[variable] - elements} more of {variable})", *[""] * (len(header) - 1)])
    return _without_empty_columns(header, rows)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Where there are titles, the header is repeated under each."""
    rows = [[escaped_cell(cell) for cell in row] for row in rows]
    header, full = rows[0], [row for row in rows if len(row) == len(rows[0])]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]

    def line(row: Sequence[str]) -> str:
        return "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()

    has_titles = len(full) < len(rows)
    for number, row in enumerate(rows[1:] if has_titles else rows):
        if len(row) == len(header):
            yield line(row)
            continue
        if number:
            yield ""
        yield from (f"{row[0]}:", line(header))


def method_line(run: Run) -> str:
    method, kept = facts_of(run).title, run.length - run.skipped
    method += " (prior only)" if run.origin.prior_only else ""
    method += " (provisional)" if run.is_provisional else ""
    if run.grid:
        axes = (
            f"{axis.name} ({counted(len(axis.points), 'value')})"
            if axis.discrete
            else f"{axis.name} ({len(axis.points)} points, {axis.points[0]:.5g} to {axis.points[-1]:.5g})"
            for axis in run.grid.axes
        )
        return f"{method} over {', '.join(axes)}."
    if run.origin.is_foreign:
        layout = f"{counted(run.runs, 'run')}, {counted(kept, 'draw')} each"
        dropped = f" after {run.skipped:,} dropped" if run.skipped else ""
        return f"{run.origin.settings['program']}: {layout}{dropped}."
    if run.origin.is_optimum:
        return f"{method} from several starts, seed {run.origin.seed}."
    layout = counted(run.runs // run.pooled_trees, "run" if run.is_phylogeny or run.heats else "chain")
    layout += f" on each of {run.pooled_trees:,} trees" if run.pooled_trees > 1 else ""
    layout += f" of {len(run.heats[0])} coupled chains" if run.heats else ""
    length = f"{run.length * run.thin:,} generations, " if run.is_phylogeny else ""
    phase = "burn-in" if run.is_phylogeny else "warm-up"
    dropped = f" after {run.skipped:,} of {phase}" if run.skipped else ""
    line = f"{method}: {layout}, {length}{counted(kept, 'draw')} each{dropped}, seed {run.origin.seed}."
    if count := run.origin.standardised_effects:
        line += f"\nMultilevel: its {count:,} effects were sampled in standardised form, which is exact."
    return line


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def model_probabilities(run: Run) -> dict[str, dict[str, float]]:
    """For each column that names a model, the probability of each, the likeliest first."""
    found = {}
    is_named_as_in_mrbayes = run.is_phylogeny or run.origin.is_foreign
    for name in filter(is_indicator, run.columns) if is_named_as_in_mrbayes and run.has_estimates else ():
        models = run.column(name).astype(int).ravel().tolist()
        labels = dict(enumerate(run.origin.settings.get("aamodels", ()))) if is_protein_model(name) else {}
        counts = Counter(models).most_common()
        found[name] = {labels.get(model, str(model)): count / len(models) for model, count in counts}
    return found


def coefficients(run: Run) -> list[str]:
    return list(run.origin.sections.get(COEFFICIENTS_SECTION, ()))


def result_lines(run: Run) -> list[str]:
    """What was learned of the model as a whole."""
    lines = [
        f"{name}: {', '.join(f'{model} {share:.3f}' for model, share in list(shares.items())[:5])}."
        for name, shares in model_probabilities(run).items()
    ]
    if tree_shares(run):
        lines.append("From_trees is the share of the variance that comes from not knowing the tree.")
    if found := evidence(run):
        runs = ", ".join(f"{total:.2f}" for total in found.by_run.sum(axis=1))
        lines.append(f"Log evidence: {found.log_evidence:.2f}, with a standard error of {found.error:.2f}.")
        stones = len(found.powers)
        lines.append(f"From {stones} stones. Each run alone, with more bias downwards, gives {runs}.")
    elif run.log_evidence is not None:
        lines.append(f"Log evidence: {run.log_evidence:.4f}.")
    return lines


def sampler_lines(run: Run) -> list[str]:
    lines = []
    rates = [f"{move} {_rate(rate)}" for move, rate in run.acceptance.items() if rate is not None]
    if rates and not facts_of(run).is_nuts:
        lines.append(f"Acceptance: {', '.join(rates)}.")
    for number, (heats, swaps) in enumerate(zip(run.heats, run.swap_rates, strict=True), 1):
        ladder = ", ".join(f"{heat:.3g}" for heat in heats)
        lines.append(f"Run {number}: heats {ladder}; swap rates {', '.join(map(_rate, swaps))}.")
    return lines


def tree_line(trees: TreeSample, prob: float) -> str:
    parts = [
        f"The most probable topology has probability {trees.most_probable().probability:.3f}",
        f"the {percent(prob)} credible set holds {trees.credible_set_size(prob):,}",
        *([] if trees.asdsf is None else [f"ASDSF {trees.asdsf:.4f}"]),
        *([] if trees.ess is None else [f"topological ESS {trees.ess:.0f}"]),
    ]
    return "; ".join(parts) + "."


def _dates(trees: DatedTrees, consensus: SummaryTree, prob: float) -> dict[int, str]:
    """The age or the date of each node for which it is not known beforehand, with its interval."""
    splits, found = trees.splits_of(consensus.tree).tolist(), {}
    ages = trees._ages_of(splits, prob)
    for node, age in enumerate(map(ages.__getitem__, splits)):
        times = [each if trees.present is None else trees.present - each for each in (age.median, *age.hpd)]
        if node >= len(trees.taxa) or age.hpd[0] < age.hpd[1]:
            found[node] = f"  {interval(times[0], *sorted(times[1:]))}"
    return found


def drawn(consensus: SummaryTree, notes: Mapping[int, str]) -> list[str]:
    """The tree as an outline, with the support of each clade."""
    tree, children = consensus.tree, consensus.tree.children()
    lines = [f"root{notes[tree.root]}"] if notes else []
    pending = [(child, "", child == children[tree.root][-1]) for child in reversed(children[tree.root])]
    while pending:
        node, indent, is_last = pending.pop()
        label = f"{consensus.support[node]:.3f}" if children[node] else tree.taxa[node]
        lines.append(f"{indent}{'`' if is_last else '|'}-- {label}{notes.get(node, '')}")
        deeper = indent + ("    " if is_last else "|   ")
        pending += [(child, deeper, child == children[node][-1]) for child in reversed(children[node])]
    return lines


def tree_lines(trees: TreeSample, prob: float) -> list[str]:
    consensus = trees.consensus()
    dates, title = {}, "Majority-rule consensus, with clade probabilities"
    if isinstance(trees, DatedTrees) and len(trees.taxa) <= _MOST_TIPS_DRAWN:
        dates = _dates(trees, consensus, prob)
        title += f" and median {'ages' if trees.present is None else 'dates'} ({percent(prob)} HPD)"
    picture = drawn(consensus, dates) if len(trees.taxa) <= _MOST_TIPS_DRAWN else [consensus.newick]
    return [f"{title}:", *picture, tree_line(trees, prob)]


def as_text(run: Run, prob: float = 0.95, names: Names = None) -> str:
    sections = [[run.origin.description] if run.origin.is_formula else [], [method_line(run)]]
    if summarise(run, prob) and run.has_estimates:
        sections.append(list(aligned(table(run, prob, names=names))))
    if run.has_estimates or run.origin.is_stepping_stones:
        sections.append(result_lines(run) + sampler_lines(run))
    if run.trees:
        sections.append(tree_lines(run.trees, prob))
    sections.append([str(judge(run, summarise(run, prob)))])
    return escaped("\n\n".join("\n".join(lines) for lines in sections if lines))


def finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(run: Run, prob: float = 0.95, names: Names = None) -> dict[str, Any]:
    estimates, best = summarise(run, prob), modes(run)
    verdict = judge(run, estimates)
    result: dict[str, Any] = {
        "parameters": {
            name: {figure: getattr(estimate, figure) for figure in _FIGURES_IN_JSON}
            | ({"map": best[name]} if name in best else {})
            for name, estimate in selected(run, estimates, names).items()
        },
        "verdict": {name: getattr(verdict, name) for name in ("converged", "advice", "problems", "notes")},
    }
    trees = run.trees
    if run.is_phylogeny:
        splits = trees.split_list() if trees else []
        result["splits"] = [{"taxa": split.taxa, "probability": split.probability} for split in splits]
        figures = (trees.ess, trees.asdsf, trees.consensus().newick) if trees else (None, None, None)
        result["topological_ess"], result["asdsf"], result["consensus"] = figures
    if isinstance(trees, DatedTrees):
        ages = trees._clade_ages(prob)

        result["ages"] = [{"taxa": trees.taxa_of(split), **asdict(age)} for split, age in ages.items()]
        result |= {"present": trees.present, "sampled_ancestors": trees.ancestors}
    if run.origin.has_species_trees:
        result |= {"trees": run.pooled_trees, "tree_shares": tree_shares(run)}
    if models := model_probabilities(run):
        result["models"] = models
    if run.origin.is_stepping_stones:
        found = evidence(run)
        result |= {"log_evidence": found and found.log_evidence, "log_evidence_error": found and found.error}
    if run.grid:
        result |= {"log_evidence": run.log_evidence, "mass_outside": run.grid.mass_outside}
    if run.is_mcmc:
        result |= {"acceptance": run.acceptance, "heats": run.heats, "swap_rates": run.swap_rates}
    seconds = {"compile": None, "sample": None} | run.seconds
    result |= {"prior_only": run.origin.prior_only, "provisional": run.is_provisional}
    return finite(result | {"finished": run.finished, "seed": run.origin.seed, "seconds": seconds})
