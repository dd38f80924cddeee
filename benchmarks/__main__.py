"""Hyla beside stanli, Bambi, lme4, JAGS and MrBayes. The trees take an hour, most of it MrBayes's."""

import argparse
from pathlib import Path

from benchmarks import formulas, gradients, kernels, multilevel, sampling, species, startup, terms, trees

PARTS = ("gradients", "sampling", "startup", "formulas", "terms", "multilevel", "species", "kernels", "trees")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python run.py benchmark", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--posteriordb", type=Path, help="a checkout of stan-dev/posteriordb")
    parser.add_argument("--examples", type=Path, help="a checkout of stan-dev/example-models, for the rats")
    parser.add_argument("--before", type=Path, help="for multilevel: another checkout of Hyla")
    parser.add_argument("--bambi", type=Path, help="a Python that has Bambi")
    parser.add_argument("--rscript", type=Path, help="for terms: an Rscript that has brms")
    parser.add_argument("--seeds", type=int, default=5, help="for sampling, multilevel and trees")
    parser.add_argument(
        "--model", action="append", default=[], help="only this program, or analysis of trees"
    )
    parser.add_argument("--all", action="store_true", help="for sampling: all of posteriordb; half an hour")
    parser.add_argument("--keep", type=Path, help="for sampling: a folder that keeps stanli's figures")
    options = parser.parse_args()
    parts = options.only or PARTS
    if "gradients" in parts:
        gradients.main(options.posteriordb)
    if "sampling" in parts and options.posteriordb:
        sampling.main(options.posteriordb, options.seeds, options.model, options.all, options.keep)
    elif "sampling" in parts:
        print("The benchmark of sampling needs --posteriordb.\n")
    if "startup" in parts:
        startup.main()
    if "formulas" in parts:
        formulas.main(options.bambi)
    if "terms" in parts and options.rscript:
        terms.main(options.rscript, options.model)
    elif "terms" in parts:
        print("The benchmark of terms needs --rscript.\n")
    if "multilevel" in parts:
        multilevel.main(options.seeds, options.model, options.examples, options.before)
    if "species" in parts:
        species.main()
    if "kernels" in parts:
        kernels.main()
    if "trees" in parts:
        trees.main(options.seeds, options.model)
