"""The methods for trees: MCMC, and stepping stones."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hyla.core import clock
from hyla.core.chain import Plan, Sampler
from hyla.core.description import Entry, Reference
from hyla.core.errors import InputError
from hyla.core.model import Model
from hyla.methods.mcmc import McmcMethod
from hyla.methods.method import Prepared, Request
from hyla.methods.outcome import Outcome, in_turn
from hyla.methods.resources import require_space_for
from hyla.methods.resume import go_on
from hyla.methods.session import Session
from hyla.posterior.presentation import counted
from hyla.posterior.run import Origin, Run
from hyla.posterior.stones import evidence
from hyla.posterior.storage.folder import RunFolder
from hyla.posterior.storage.manifest import MANIFEST, analyses_in, read_run
from hyla.runner.job import empty_run

if TYPE_CHECKING:  # A run of any other kind of model does not pay for these imports.
    from hyla.phylo.model import PhyloModel
    from hyla.phylo.sampler.sampler import TreeSampler

_OF_THE_PLAN = ("runs", "chains", "generations", "samplefreq", "temp", "burnin", "prior_only", "stones")
# A run keeps these options for good. Its plan has them under these names.
_FIXED = {"runs": "runs", "chains": "heats", "samplefreq": "thin", "temp": "temp"}

_XIE = Reference(
    "Xie et al. 2011",
    "Xie W, Lewis PO, Fan Y, Kuo L, Chen MH (2011). Improving marginal likelihood estimation for Bayesian "
    "phylogenetic model selection. Systematic Biology 60:150-160.",
)

_log = logging.getLogger("hyla")


def continues(model: "PhyloModel", folder: Path) -> bool:
    """Whether the folder holds a run of this model and data."""
    first = next(iter(analyses_in(folder)), folder)
    try:
        settings = read_run(first, with_draws=False)[0].origin.settings
    except InputError:
        return False
    return bool(settings.get("fingerprint") == model.analyses[0].fingerprint)


def _options_to_append(model: "PhyloModel", origin: Origin, request: Request, plan: Plan) -> dict[str, Any]:
    """Under MrBayes's `append=yes`, the run in the folder goes on, to `ngen` in all."""
    assert request.out
    earlier = read_run(request.out, with_draws=False)[0].origin
    is_alike = earlier.method == origin.method and earlier.prior_only == origin.prior_only
    if not (is_alike and earlier.settings.get("fingerprint") == model.fingerprint):
        cause = "'append=yes' cannot go on with this run, which is of other data or another model."
        raise InputError(cause, "Name a new folder, or restore the file.", request.out)
    asked, stored = asdict(model.run_options) | request.options, earlier.settings["plan"]
    changed = ", ".join(name for name, own in _FIXED.items() if asked[name] not in (None, stored[own]))
    kept = f", which keeps its own {changed}" if changed else ""
    _log.warning("'append=yes' goes on with %s%s.", request.out, kept)
    options = {name: value for name, value in request.options.items() if name not in _OF_THE_PLAN}
    if asked["generations"] and not plan.keeps_tuning:
        options["cap" if plan.steps < plan.max_steps else "generations"] = plan.max_steps
    return options


def _plan_entries(model: "PhyloModel", sampler: "TreeSampler") -> list[Entry]:
    plan = sampler.plan
    length = f"{plan.max_steps:,} generations"
    parts = [
        f"{counted(plan.runs, 'run')} of {counted(plan.heats, 'chain')}",
        f"until converged, up to {length}" if plan.steps < plan.max_steps else length,
        f"a draw every {plan.thin:,}",
        f"{sampler.stones.count} stepping stones" if sampler.stones else f"{plan.burnin:.0%} burn-in",
    ]
    entries = [Entry("Run", ", ".join(parts))]
    if reports := sorted({name for subset in model.subsets for name in subset.reports}):
        entries.append(Entry("Reports", ", ".join(reports)))
    return [Entry("", "The likelihood is left out."), *entries] if sampler.target.prior_only else entries


class TreeMcmc(McmcMethod):
    name, length_option = "trees", "generations"

    def steps_for(self, length: int, plan: Plan) -> int:
        return length

    def length_of(self, steps: int, plan: Plan) -> int:
        return steps

    def account(self, run: Run) -> str:
        plan = Plan(**run.origin.settings["plan"])
        if not plan.search:
            return super().account(run)
        starts = counted(plan.search // plan.turn - 1, "starting tree")
        return (
            f"{super().account(run)} Each run searched for islands from {starts}, "
            "and its heated chains were updated less often than the cold one."
        )

    @clock.compiling.running()
    def sampler(self, origin: Origin, model: Model) -> Sampler:
        from hyla.phylo.sampler.stones import Stones

        stones = Stones(**origin.settings["stone_path"]) if "stone_path" in origin.settings else None
        plan = Plan(**origin.settings["plan"])
        return cast("PhyloModel", model).sampler_for(plan, origin.prior_only, stones)

    def write_files(self, outcome: Outcome, folder: Path) -> None:
        from hyla.methods.tree_files import write_tree_files

        write_tree_files(outcome, folder)

    def _prepare_one(
        self, model: "PhyloModel", options: Mapping[str, Any]
    ) -> tuple[Prepared, RunFolder | None]:
        """Prepare one analysis. The folder is given back too, if it is a new one."""
        seed = model.seed if options.get("seed") is None else options["seed"]
        request = Request(self.name, {**options, "seed": seed})
        given, out = request.options, request.out
        with clock.compiling.running():
            sampler = model.sampler(**{name: given[name] for name in _OF_THE_PLAN if name in given})
        if sampler.target.prior_only:  # A MrBayes block can ask for it too.
            given["prior_only"] = True
        method = SteppingStones() if sampler.stones else self
        origin = replace(request.origin_of(model), method=method.name)
        description = str(model.description.followed_by(_plan_entries(model, sampler)))
        if model.appends and out and (out / MANIFEST).is_file():
            further = _options_to_append(model, origin, request, sampler.plan)
            return Prepared(description, partial(go_on, method, out, further)), None
        if model.appends:
            _log.warning(
                "'append=yes' finds no earlier run of Hyla's, so this one starts afresh; MrBayes's own "
                "cannot be continued."
            )
        origin.settings["plan"] = asdict(sampler.plan)
        if sampler.stones:
            origin.settings["stone_path"] = asdict(sampler.stones)
        empty = empty_run(sampler, origin, model.outgroup)
        empty = replace(empty, seconds=request.seconds(model), is_rooted=bool(sampler.target.dated))
        folder = RunFolder(out, model.sources(), empty) if out else None
        require_space_for(sampler, given, out)
        return Prepared(description, Session(method, model, sampler, empty, given, folder).run), folder

    def prepare(self, model: Model, options: Mapping[str, Any]) -> Prepared:
        """Several commands of one file run in turn, each into a subfolder."""
        analyses, out = cast("PhyloModel", model).analyses, options.get("out")
        if len(analyses) == 1:
            return self._prepare_one(analyses[0], options)[0]
        if out and not (analyses[0].appends and analyses_in(Path(out))):
            RunFolder.check_place(Path(out))
        parts = [
            self._prepare_one(each, {**options, "out": out and Path(out) / f"analysis{number}"})
            for number, each in enumerate(analyses, 1)
        ]
        folders = [folder for _, folder in parts if folder]

        def run_all() -> Outcome:
            try:
                for folder in reversed(folders):  # A resume must find those that are not yet begun.
                    folder.create()
                return in_turn([prepared.run for prepared, _ in parts], options.get("max_time"))
            finally:
                for folder in folders:
                    folder.close()

        texts = (f"Analysis {number}\n{each.description}" for number, (each, _) in enumerate(parts, 1))
        return Prepared("\n\n".join(texts), run_all)


class SteppingStones(TreeMcmc):
    name, references = "stones", (_XIE,)

    def account(self, run: Run) -> str:
        if not (found := evidence(run)):
            return super().account(run)
        return (
            f"{super().account(run)} The log marginal likelihood, from {len(found.powers)} stepping stones "
            f"({_XIE}), was {found.log_evidence:.2f} with a standard error of {found.error:.2f}."
        )
