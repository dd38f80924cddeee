"""How long a run is, and the advice to make it longer."""

from hyla.posterior.run import Run

# A smaller step is not worth another try, and the ESS of a short run is too rough to justify a larger one.
_LEAST_FACTOR, _GREATEST_FACTOR = 2, 100


def cap_reached(run: Run) -> str:
    """What stopped a run that was left to stop by itself, if that was a cap: "length" or "storage"."""
    plan = run.origin.settings.get("plan", {})
    is_at_cap = run.finished and run.length >= plan.get("max_steps", 0) // run.thin
    return str(plan.get("cap", "")) if is_at_cap else ""


def longer(run: Run, factor: float) -> str:
    """The advice to run about `factor` times as long, as an option with a round number."""
    factor = min(max(factor, _LEAST_FACTOR), _GREATEST_FACTOR)
    if run.origin.is_foreign:
        return f"run it about {float(f'{factor:.0e}'):.0f} times as long"
    if not run.finished:
        return "let it finish, with hyla resume"
    option = "generations" if run.is_phylogeny else "draws"
    now = run.length * run.thin if run.is_phylogeny else run.length - run.skipped
    if cap_reached(run) == "storage":
        wanted = f"--thin {run.thin * round(factor)}"
        return f"run longer but keep fewer steps (try {wanted}), as this run stopped at its cap on storage"
    wanted = f"--{option} {int(float(f'{max(now * factor, 1000):.1e}'))}"
    if cap_reached(run):
        return f"run longer (try {wanted}), as this run stopped at its cap of {now:,} {option}"
    return f"run longer (try {wanted})"
