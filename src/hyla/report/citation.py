"""A paragraph of methods for a paper, with its references."""

import math
import re
from collections.abc import Iterator

import numpy as np

from hyla.core.version import __version__
from hyla.posterior.estimates import summarise
from hyla.posterior.presentation import counted
from hyla.posterior.run import Run
from hyla.posterior.stones import evidence
from hyla.posterior.verdict import judge

_REFERENCES = {
    "Betancourt 2017": "Betancourt M (2017). A conceptual introduction to Hamiltonian Monte Carlo. "
    "arXiv:1701.02434.",
    "Bürkner 2017": "Bürkner PC (2017). brms: an R package for Bayesian multilevel models using Stan. "
    "Journal of Statistical Software 80(1).",
    "Carpenter et al. 2017": "Carpenter B et al. (2017). Stan: a probabilistic programming language. "
    "Journal of Statistical Software 76(1).",
    "Drummond et al. 2006": "Drummond AJ, Ho SYW, Phillips MJ, Rambaut A (2006). Relaxed phylogenetics and "
    "dating with confidence. PLoS Biology 4:e88.",
    "Felsenstein 1985": "Felsenstein J (1985). Phylogenies and the comparative method. The American "
    "Naturalist 125:1-15.",
    "Geyer 1991": "Geyer CJ (1991). Markov chain Monte Carlo maximum likelihood. Computing Science and "
    "Statistics: Proceedings of the 23rd Symposium on the Interface, 156-163.",
    "Goldman and Yang 1994": "Goldman N, Yang Z (1994). A codon-based model of nucleotide substitution for "
    "protein-coding DNA sequences. Molecular Biology and Evolution 11:725-736.",
    "Hasegawa et al. 1985": "Hasegawa M, Kishino H, Yano T (1985). Dating of the human-ape splitting by a "
    "molecular clock of mitochondrial DNA. Journal of Molecular Evolution 22:160-174.",
    "Hoffman and Gelman 2014": "Hoffman MD, Gelman A (2014). The No-U-Turn sampler: adaptively setting path "
    "lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research 15:1593-1623.",
    "Le and Gascuel 2008": "Le SQ, Gascuel O (2008). An improved general amino acid replacement matrix. "
    "Molecular Biology and Evolution 25:1307-1320.",
    "Lepage et al. 2007": "Lepage T, Bryant D, Philippe H, Lartillot N (2007). A general comparison of "
    "relaxed molecular clock models. Molecular Biology and Evolution 24:2669-2680.",
    "Lewis 2001": "Lewis PO (2001). A likelihood approach to estimating phylogeny from discrete "
    "morphological character data. Systematic Biology 50:913-925.",
    "Metropolis et al. 1953": "Metropolis N et al. (1953). Equation of state calculations by fast computing "
    "machines. Journal of Chemical Physics 21:1087-1092.",
    "Minh et al. 2020": "Minh BQ et al. (2020). IQ-TREE 2: new models and efficient methods for phylogenetic "
    "inference in the genomic era. Molecular Biology and Evolution 37:1530-1534.",
    "Ronquist et al. 2012": "Ronquist F et al. (2012). MrBayes 3.2: efficient Bayesian phylogenetic "
    "inference and model choice across a large model space. Systematic Biology 61:539-542.",
    "Tavaré 1986": "Tavaré S (1986). Some probabilistic and statistical problems in the analysis of DNA "
    "sequences. Lectures on Mathematics in the Life Sciences 17:57-86.",
    "Thorne and Kishino 2002": "Thorne JL, Kishino H (2002). Divergence time and evolutionary rate "
    "estimation with multilocus data. Systematic Biology 51:689-702.",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of MCMC. "
    "Bayesian Analysis 16:667-718.",
    "Xie et al. 2011": "Xie W, Lewis PO, Fan Y, Kuo L, Chen MH (2011). Improving marginal likelihood "
    "estimation for Bayesian phylogenetic model selection. Systematic Biology 60:150-160.",
    "Yang 1994": "Yang Z (1994). Maximum likelihood phylogenetic estimation from DNA sequences with variable "
    "rates over sites: approximate methods. Journal of Molecular Evolution 39:306-314.",
    "Zhang et al. 2016": "Zhang C, Stadler T, Klopfstein S, Heath TA, Ronquist F (2016). Total-evidence "
    "dating under the fossilized birth-death process. Systematic Biology 65:228-249.",
}
# What in a tree model's description calls for a reference.
_MODELS = {
    r"\b(GTR|SYM)\b": "Tavaré 1986",
    r"\bHKY\b": "Hasegawa et al. 1985",
    r"\bLG\b": "Le and Gascuel 2008",
    r"\bMk\b": "Lewis 2001",
    r" on codons\b": "Goldman and Yang 1994",
    r"\+G\d": "Yang 1994",
    r" (igr|wn): ": "Lepage et al. 2007",
    r" iln: ": "Drummond et al. 2006",
    r" tk02: ": "Thorne and Kishino 2002",
    r"fossilized birth-death": "Zhang et al. 2016",
}
# What in it shows that a part of the model is IQ-TREE's, where MrBayes's of that name differs.
_AS_IN_IQTREE = {
    "states for every character": "the number of character states",
    "IQ-TREE's numbers": "the amino-acid matrix",
}
_SAMPLERS = {
    "nuts": "the no-U-turn sampler (Hoffman and Gelman 2014; Betancourt 2017)",
    "metropolis": "the Metropolis algorithm (Metropolis et al. 1953)",
}


def _clauses(lines: dict[str, str], *titles: str) -> str:
    return "; ".join(f"{title[0].lower()}{title[1:]}, {lines[title]}" for title in titles if title in lines)


def _model(run: Run) -> Iterator[str]:
    """From the lines of the model's description."""
    origin, text = run.origin, run.origin.description
    lines: dict[str, str] = {}
    for title, _, rest in (line.partition(": ") for line in text.splitlines()):
        if rest:
            lines[title] = f"{lines[title]}, and {rest.strip()}" if title in lines else rest.strip()
    program = f"Hyla {origin.version}" + f" ({origin.settings.get('software')})" * (
        "software" in origin.settings
    )
    if origin.method == "foreign":
        yield f"The output of {origin.settings['program']} was summarised with Hyla {__version__}."
    elif run.taxa:
        models = [title for title in lines if title.startswith(("Model", "Subset"))]
        sources = "; ".join(source for pattern, source in _MODELS.items() if re.search(pattern, text))
        exceptions = [part for sign, part in _AS_IN_IQTREE.items() if sign in text]
        yield (
            f"Trees were inferred with {program}, under models as MrBayes defines them (Ronquist et al. 2012)"
            + (
                f", but with {' and '.join(exceptions)} as in IQ-TREE (Minh et al. 2020)."
                if exceptions
                else "."
            )
        )
        yield f"The data were {lines.pop('Data')}."
        named = lines["Model"].partition(", the default")[0] if "Model" in lines else _clauses(lines, *models)
        yield (
            "The model was "
            f"{named.removesuffix(', from the MrBayes block')}{f' ({sources})' * bool(sources)}."
        )
        yield f"The priors were: {_clauses(lines, *(title for title in lines if title not in models))}."
    elif origin.sections:
        yield (
            f"The regression {lines['Formula']}, in the notation of brms (Bürkner 2017), was fitted with "
            f"{program}."
        )
        yield f"The family was {lines['Family']}, and the data were {lines['Data']}."
        if "Trees" in lines:
            yield (
                f"Species effects followed Brownian motion (Felsenstein 1985) on trees ({lines['Trees']}) "
                f"that were rooted {lines['Rooted']}, pruned, and scaled to a mean depth of 1."
            )
        priors = (
            line.strip().removesuffix(" (default)") for line in text.splitlines() if line.startswith("  ")
        )
        yield f"The priors were: {'; '.join(priors)}."
    elif "Prior" in lines:
        yield f"The model was written in Stan (Carpenter et al. 2017) and fitted with {program}."
        terms = {"likelihood was": "Likelihood", "priors were": "Prior", "other terms were": "Other terms"}
        if lines["Prior"].isidentifier() and lines["Prior"] != "flat":
            lines["Prior"] = f"those that the program adds up in {lines['Prior']}"
        stated = lines if "Parameters" in lines else {}
        yield from (f"The {words} {lines[title]}." for words, title in terms.items() if title in stated)
    else:
        yield f"The log density was that of t{text[1:]}, and was explored with {program}."
    if origin.prior_only:
        yield "The likelihood was left out."


def _sampling(run: Run) -> Iterator[str]:
    method, kept = run.origin.method, run.length - run.skipped
    if run.grid:
        cells = " by ".join(str(len(axis.points)) for axis in run.grid.axes)
        yield f"The posterior was evaluated on a grid of {cells} points."
    elif method == "optimize":
        yield f"Its mode was found by optimisation from several starts (seed {run.origin.seed})."
    elif method == "foreign" or not run.is_mcmc:
        yield f"There were {counted(run.runs, 'run')} of {counted(run.length, 'draw')}."
    else:
        layout = counted(
            run.runs // run.pooled_trees, "independent run" if run.taxa or run.heats else "chain"
        )
        layout += f" of {len(run.heats[0])} Metropolis-coupled chains (Geyer 1991)" if run.heats else ""
        layout += f" of {_SAMPLERS[method]}" if method in _SAMPLERS else ""
        layout += " on each tree, all pooled with equal weights," * (run.pooled_trees > 1)
        steps, every = "generation" if run.taxa else "iteration", f", sampling every {run.thin:,}"
        yield (
            f"We ran {layout} for {counted(run.length * run.thin, steps)}{every * (run.thin > 1)}, with "
            f"seed {run.origin.seed}."
        )
    if found := evidence(run):
        yield (
            f"The log marginal likelihood, from {len(found.powers)} stepping stones (Xie et al. 2011), was "
            f"{found.log_evidence:.2f} with a standard error of {found.error:.2f}."
        )
    elif run.skipped:
        yield (
            f"The first {counted(run.skipped, 'draw')} of each were discarded, which left "
            f"{kept * run.runs:,} in all."
        )


def _diagnostics(run: Run) -> Iterator[str]:
    estimates = summarise(run)
    judged = [each for each in estimates.values() if not math.isnan(each.rhat + each.ess_bulk)]
    if judged:
        rhat, size = max(each.rhat for each in judged), min(np.fmin(e.ess_bulk, e.ess_tail) for e in judged)
        yield (
            f"The largest R-hat was {rhat:.3f}, and the smallest bulk or tail effective sample size "
            f"{math.floor(size):,} (Vehtari et al. 2021)."
        )
    if judged and "divergent__" in run.columns:
        yield f"Divergent transitions after warm-up: {int(run.column('divergent__').sum()) or 'none'}."
    if run.trees and run.trees.asdsf is not None:
        yield f"The average standard deviation of split frequencies was {run.trees.asdsf:.4f}."
    if not judge(run, estimates).converged:
        yield "The run did not pass Hyla's checks."


def methods(run: Run) -> tuple[str, list[str]]:
    paragraph = " ".join([*_model(run), *_sampling(run), *_diagnostics(run)])
    return paragraph, [reference for key, reference in _REFERENCES.items() if key in paragraph]
