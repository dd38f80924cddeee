"""Check Hyla against a checkout of posteriordb or stanc3, an Rscript that has brms, MrBayes's mb or iqtree2.

`verdicts`, `faults` and `coverage` need no path. They measure how often the verdict is wrong, kill and resume
runs, and simulate regressions across species. Nor does `library`, which checks functions against mpmath.
`after-fit` needs an Rscript that has brms, rstan, bridgesampling, emmeans and loo.
`vignettes` fits the models of brms's vignettes. Its path is the folder of their data, and it takes --rscript.
`jags` runs BUGS programs beside R's rjags, given a checkout of nimble-dev/nimble for the classic examples.
`jags-syntax` parses the programs in a folder of R scripts, such as a checkout of mikemeredith/AHM_code.
`reports` writes a report for every program in a checkout of posteriordb or of example-models.
`platforms` runs Hyla under wine, on emulated ARM, and on the oldest and the newest Python. Its path is a work
folder outside the checkout, by default in your cache folder.
"""

import argparse
import logging
from pathlib import Path

from conformance import (
    after_fit,
    brms,
    brms_vignettes,
    coverage,
    dating,
    faults,
    iqtree,
    jags,
    mrbayes,
    platforms,
    posteriordb,
    reports,
    stanc3,
    stopping,
    verdicts,
)
from conformance.library import sweep

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python run.py conformance", description=__doc__)
    parser.add_argument(
        "suite",
        choices=[
            "posteriordb",
            "stanc3",
            "brms",
            "after-fit",
            "vignettes",
            "jags",
            "jags-syntax",
            "mrbayes",
            "iqtree",
            "dating",
            "verdicts",
            "faults",
            "coverage",
            "library",
            "reports",
            "platforms",
        ],
    )
    parser.add_argument("checkout", type=Path, metavar="path", nargs="?")
    parser.add_argument("--model", action="append", default=[], help="only this model or analysis")
    parts = {"posteriordb": ["gradients", "draws"], "platforms": list(platforms.platforms(platforms.WORK))}
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="PART",
        help="; ".join(f"of {suite}: {', '.join(names)}" for suite, names in parts.items()),
    )
    parser.add_argument(
        "--record", action="store_true", help="renew the results of MrBayes or IQ-TREE that the tests use"
    )
    parser.add_argument("--rscript", type=Path, default="Rscript", help="for the vignettes of brms")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the draws and times of JAGS")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=40, help="for each model of the verdicts")
    parser.add_argument("--kills", type=int, default=200, help="of each kind of run")
    parser.add_argument("--replicates", type=int, default=400, help="for coverage")
    parser.add_argument("--points", type=int, default=300, help="for each function of the library")
    options = parser.parse_args()
    for part in options.only:
        if part not in parts.get(options.suite, []):
            parser.error(f"{options.suite} has no part '{part}'")
    logging.getLogger("hyla").setLevel(logging.ERROR)
    if options.suite == "verdicts":
        passed = bool(options.model) or verdicts.main(options.seed)
        passed &= stopping.main(range(options.seed, options.seed + options.seeds), options.model)
    elif options.suite == "faults":
        passed = faults.main(options.kills, options.seed, options.model)
    elif options.suite == "coverage":
        passed = coverage.main(options.replicates, options.seed)
    elif options.suite == "library":
        passed = sweep.main(options.points, options.seed, options.model)
    elif options.suite == "platforms":
        passed = platforms.main(options.checkout or platforms.WORK, options.only)
    elif not options.checkout:
        parser.error(f"{options.suite} needs a path")
    elif options.suite == "reports":
        passed = reports.main(options.checkout, options.model)
    elif options.suite == "jags":
        passed = jags.main(options.checkout, options.model, options.seed, options.keep)
    elif options.suite == "jags-syntax":
        passed = jags.parses(options.checkout)
    elif options.suite == "stanc3":
        passed = stanc3.main(options.checkout)
    elif options.suite == "mrbayes":
        if options.record:
            mrbayes.record_samples(options.checkout)
        passed = options.record or mrbayes.main(options.checkout, options.model)
    elif options.suite == "iqtree":
        passed = iqtree.main(options.checkout, options.record)
    elif options.suite == "dating":
        passed = dating.main(options.checkout, options.model)
    elif options.suite == "after-fit":
        passed = after_fit.main(options.checkout, options.seed)
    elif options.suite == "vignettes":
        passed = brms_vignettes.main(options.rscript, options.checkout, options.seed, options.model)
    elif options.suite == "brms":
        passed = brms.main(options.checkout)
    else:
        chosen = options.only or parts["posteriordb"]
        passed = "gradients" not in chosen or posteriordb.gradients(options.checkout, options.model)
        passed &= "draws" not in chosen or posteriordb.reference_draws(
            options.checkout, options.model, options.seed
        )
    raise SystemExit(0 if passed else 1)
