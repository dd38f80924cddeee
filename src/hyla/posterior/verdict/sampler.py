"""What the sampler's own statistics show: the trajectories of NUTS, and the swaps of coupled chains."""

import math

import numpy as np

from hyla.posterior.verdict.findings import Findings

# This is a judgement. Stan warns of any divergence, but a long run of a sound model may have a few.
MAX_DIVERGENT_SHARE = 0.001
# So many divergences mean a wall in the density: an undeclared bound, or the end of the arithmetic.
_HOPELESS_SHARE = 0.1
# RStan warns below the same E-BFMI. It is a ratio of variances, which fewer draws leave too noisy.
MIN_BFMI, _FEWEST_FOR_BFMI = 0.2, 100
# This is a judgement, and gives only a note: so few swaps carry almost nothing down the ladder.
MIN_SWAP_RATE = 0.02


def _judge_divergences(findings: Findings) -> None:
    divergent = findings.run.column("divergent__")
    count, wanted = int(divergent.sum()), f"up to {MAX_DIVERGENT_SHARE:.1%} of {divergent.size:,}"
    found = f"{count} of {divergent.size} trajectories diverged"
    if findings.meets("Divergences", f"{count:,}", wanted, count <= MAX_DIVERGENT_SHARE * divergent.size):
        if count:
            option = findings.spelt("--adapt-delta 0.95")
            findings.notes.append(f"{found}; that is few, and {option} may remove them.")
        return
    remedy = "declare the bounds of each parameter, write group effects in non-centred form"
    if findings.run.origin.is_formula:  # A formula's program already does both.
        remedy = "narrow the priors, use a link that keeps each parameter in its range"
    cause = f"{found}, so part of the posterior may be missing"
    if count > _HOPELESS_SHARE * divergent.size and not findings.run.origin.is_formula:
        findings.add(cause, f"give every parameter a proper prior, {remedy}, or try --adapt-delta 0.99")
    else:
        findings.add(cause, f"{remedy}, or try --adapt-delta 0.99", "setting")


def _judge_energy(findings: Findings) -> None:
    energy = findings.run.column("energy__")
    with np.errstate(all="ignore"):
        bfmi = float(((np.diff(energy) ** 2).mean(1) / energy.var(1)).min())
    if math.isnan(bfmi) or findings.meets("E-BFMI", f"{bfmi:.2f}", f"{MIN_BFMI} or more", bfmi >= MIN_BFMI):
        return
    remedy = "use lighter-tailed priors"
    if not findings.run.origin.is_formula:
        remedy += ", or write group effects in non-centred form"
    cause = "A chain moves too slowly between energies to reach the tails"
    findings.add(f"{cause} (E-BFMI {bfmi:.2f}; it should be {MIN_BFMI} or more)", remedy, "setting")


def judge_trajectories(findings: Findings) -> None:
    """Where the model is at fault its trajectories are too, and that is not said again."""
    run, problems, notes = findings.run, len(findings.problems), len(findings.notes)
    is_explained = findings.is_hopeless
    _judge_divergences(findings)
    # E-BFMI assumes that only the momentum changes the energy between trajectories.
    has_energy = "energy__" in run.columns and not run.origin.is_within_gibbs
    if has_energy and run.length - run.skipped >= _FEWEST_FOR_BFMI:
        _judge_energy(findings)
    depth = run.origin.settings.get("max_treedepth", math.inf)
    if "treedepth__" in run.columns and (share := (run.column("treedepth__") >= depth).mean()) > 0.01:
        findings.notes.append(
            f"{share:.0%} of the trajectories were cut at the largest tree depth, which costs time but not "
            f"accuracy; try {findings.spelt(f'--max-treedepth {depth + 2}')}."
        )
    if is_explained:
        del findings.problems[problems:], findings.notes[notes:]


def judge_swaps(findings: Findings) -> None:
    rates = [rate for ladder in findings.run.swap_rates for rate in ladder if rate is not None]
    if rates and min(rates) < MIN_SWAP_RATE:
        findings.notes.append(
            f"Two neighbouring heats swap in only {min(rates):.1%} of their tries, so the hotter chains do "
            f"not help: the ladder is too wide (lower {findings.spelt('--temp')}), or a heated chain ran "
            "away because its density is improper."
        )
