"""Check Hyla against a checkout of stan-dev/posteriordb or stan-dev/stanc3, or an Rscript that has brms."""

import argparse
import logging
from pathlib import Path

from conformance import brms, posteriordb, stanc3

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python run.py conformance", description=__doc__)
    parser.add_argument("suite", choices=["posteriordb", "stanc3", "brms"])
    parser.add_argument("checkout", type=Path, metavar="path")
    parser.add_argument("--model", action="append", default=[], help="only this model of posteriordb")
    parser.add_argument("--only", choices=["gradients", "draws"])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("hyla").setLevel(logging.ERROR)
    if options.suite == "stanc3":
        passed = stanc3.main(options.checkout)
    elif options.suite == "brms":
        passed = brms.main(options.checkout)
    else:
        passed = options.only == "draws" or posteriordb.gradients(options.checkout, options.model)
        passed &= options.only == "gradients" or posteriordb.reference_draws(
            options.checkout, options.model, options.seed
        )
    raise SystemExit(0 if passed else 1)
