"""The shrinkage priors that Hyla has, and how one joins the coefficients of a formula."""

from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.shrinkage.base import Shrinkage
from hyla.formula.shrinkage.horseshoe import Horseshoe
from hyla.formula.shrinkage.r2d2 import R2D2
from hyla.formula.terms.owner import Owner, shrunk_coefficients

# The parser of priors lists the same names, as SHRINKAGE_PRIORS.
_PRIORS: dict[str, type[Shrinkage]] = {"horseshoe": Horseshoe, "R2D2": R2D2}


def write_shrinkage(program: Program, owner: Owner, sigma: str | None, rows: int) -> None:
    """Give the owner's coefficients their values, if they wait for a shrinkage prior."""
    if not (waiting := shrunk_coefficients(program, owner)):
        return
    call, count = waiting[0].prior, sum(len(each.labels) for each in waiting)
    values = _PRIORS[call.function](call, owner, sigma).write_scales(program, count, rows)
    scales, done = program.name("scales", owner.prefix), 0
    program.add("transformed parameters", f"vector[{count}] {scales} = {values};")
    for _, name, labels in waiting:
        z = program.standard_normal([f"z{name}"], size := len(labels))
        product = f"{z} .* {scales}[{done + 1}:{done + size}]"
        program.add("transformed parameters", f"vector[{size}] {name} = {product};")
        for place, label in enumerate(labels, done):
            program.output(f"sd{label}", OutputKind(140), scales, place, "derived")
        done += size
