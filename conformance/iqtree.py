"""Every name of the notation against IQ-TREE's likelihood, on one tree with fixed branch lengths."""

import json
import random
import re
import subprocess
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import hyla
from hyla.formats.sequences import STATES
from hyla.phylo.substitution import catalogue
from hyla.phylo.substitution.state_spaces import states_of

RECORDED = Path(__file__).resolve().parents[1] / "tests" / "phylo" / "iqtree_likelihoods.json"
# The programs round the same published frequencies differently, in the sixth or seventh decimal place.
TOLERANCE = 0.002
# Names from MrBayes or from the literature, which neither IQ-TREE nor RAxML-NG has.
NOT_OF_IQTREE = {"MIXED", "NY98", "M3", "MKV", *(name for name in catalogue.MODELS if "MRBAYES" in name)}

_TREE = "((a:0.1,b:0.2):0.05,c:0.3,(d:0.15,e:0.1):0.07);"
_FREQUENCIES = "{0.1,0.2,0.3,0.4}"
_PAIRS = {pair: 1 + (7 * pair[0] + 3 * pair[1]) % 11 for pair in combinations(range(20), 2)}
_PROTEIN_RATES = "{" + ",".join(map(str, _PAIRS.values())) + "}"
_MATRIX_FILE = "matrix.paml"


class Data(NamedTuple):
    type: str  # as IQ-TREE's -st takes it
    symbols: Sequence[str]
    gaps: Sequence[str]  # and ambiguous cells
    sites: int
    is_variable: bool = False

    def sequences(self) -> dict[str, str]:
        stream, columns = random.Random(1), []
        while len(columns) < self.sites:
            ancestor = stream.choices(self.symbols)
            column = [stream.choices(self.symbols if stream.random() < 0.4 else ancestor)[0] for _ in "abcde"]
            if stream.random() < 0.4:
                column[len(columns) % 5] = stream.choices(self.gaps)[0]
            if not self.is_variable or len(set(column) - set(self.gaps)) > 1:
                columns.append(column)
        return dict(zip("abcde", map("".join, zip(*columns, strict=True)), strict=True))


_DATA = {
    "DNA": Data("DNA", "AAACCGTT", "--NRY", 200),
    "protein": Data("AA", STATES["protein"] + "AAL", "--XB", 200),
    "codons": Data("CODON", states_of("codon", "universal"), ["---"], 400),
    "mitochondrial codons": Data("CODON2", states_of("codon", "vertmt"), ["---"], 400),
    "binary": Data("BIN", "001", "?", 60, is_variable=True),
    "4 states": Data("MORPH", "00123", "?-", 60, is_variable=True),
    "states 1, 3 and 6": Data("MORPH", "136", "?", 60, is_variable=True),
    "13 states": Data("MORPH", "0123456789ABC", "?", 60, is_variable=True),
}


class Case(NamedTuple):
    data: str
    model: str
    spelling: str | None = None  # IQ-TREE's, where the name is RAxML-NG's or another synonym

    @property
    def title(self) -> str:
        return f"{self.model.replace(_PROTEIN_RATES, '{...}')} on {self.data}"


def _each(data: str, models: str) -> list[Case]:
    return [Case(data, model) for model in models.split()]


_UNORDERED, _ORDERED = "MK MK+FQ MK+ASC MK+ASC+G4{0.5}", "ORDERED ORDERED+ASC ORDERED+ASC+G4{0.5}"
CASES = [
    *_each("DNA", "JC JC69 K80{3} K2P{3} SYM{1,2,3,4,5} F81+FC F81+FO F81+FQ HKY{3}+FC HKY85{3}+FQ"),
    *_each("DNA", "GTR{1,2,3,4,5,6}+FC JC+I{0.2} JC+G{0.5} JC+G8{0.5} JC+I{0.2}+G4{0.5}"),
    Case("DNA", f"GTR{{1,2,3,4,5}}+F{_FREQUENCIES}"),
    # Where IQ-TREE counts these frequencies Hyla estimates them, so the likelihoods agree at equal values.
    Case("DNA", "F81+F", "F81+FO"),
    Case("DNA", "F81", "F81+FO"),
    Case("DNA", "F81+FE", "F81+FQ"),
    Case("DNA", f"F81+FU{_FREQUENCIES}+IU{{0.2}}+G4m{{0.5}}", f"F81+F{_FREQUENCIES}+I{{0.2}}+G4{{0.5}}"),
    *_each("protein", "LG WAG JTT Dayhoff mtREV mtMAM rtREV cpREV VT Blosum62 Poisson"),
    *_each("protein", "LG+F LG+FQ VT+F Poisson+F WAG+I{0.2}+G4{0.5}"),
    Case("protein", "Jones", "JTT"),
    Case("protein", "Blosum", "Blosum62"),
    Case("protein", "mtREV24", "mtREV"),
    # IQ-TREE takes a matrix of the user's only from a file.
    *(Case("protein", f"{name}{_PROTEIN_RATES}+FQ", _MATRIX_FILE) for name in ("GTR20", "PROTGTR")),
    *(Case("codons", f"{name}+FQ", "GY+FQ") for name in ("GY", "GY94", "M0")),
    Case("codons", "GY+FC", "GY+F"),
    Case("mitochondrial codons", "GY+vertmt+FQ", "GY+FQ"),
    *_each("binary", "JC2 JC2+ASC JC2+ASC+G4{0.5} GTR2 GTR2+FQ GTR2+F{0.3,0.7}+ASC"),
    Case("binary", "GTR2+FC", "GTR2+F"),
    Case("binary", "BIN", "GTR2"),
    *_each("4 states", f"{_UNORDERED} {_ORDERED}"),
    *_each("states 1, 3 and 6", f"{_UNORDERED} {_ORDERED}"),
    # Twelve ordered steps on a short branch have a chance under 1e-16, which both programs lose to rounding.
    *_each("13 states", _UNORDERED),
    Case("13 states", "MULTI13_MK+ASC_LEWIS", "MK+ASC"),
]


def _estimates(case: Case, report: str, log: str) -> dict[str, float]:
    """Of what the model leaves free, under Hyla's names."""
    if case.data.endswith("codons"):
        return {name: float(value) for name, value in re.findall(r"\((omega|kappa)\): ([\d.]+)", log)}
    if not re.search(r"Model of substitution: \S+\+FO", report):
        return {}
    found = {name: float(value) for name, value in re.findall(r"(pi\(\w\)) = ([\d.]+)", report)}
    return {name: value / sum(found.values()) for name, value in found.items()}


def run_iqtree(program: Path, case: Case) -> tuple[float, dict[str, float]]:
    """The log likelihood, and the values at which it was taken."""
    data = _DATA[case.data]
    # IQ-TREE measures branches in substitutions for each codon, and Hyla, as MrBayes, for each nucleotide.
    scale = 3 if data.type.startswith("CODON") else 1
    lower_triangle = (" ".join(str(_PAIRS[j, i]) for j in range(i)) for i in range(1, 20))
    files = {
        "data.fasta": "".join(f">{name}\n{row}\n" for name, row in data.sequences().items()),
        "tree.nwk": re.sub(r"[\d.]+", lambda length: f"{float(length[0]) * scale:g}", _TREE),
        _MATRIX_FILE: "\n".join([*lower_triangle, "0.05 " * 20]),
    }
    options = ["-s", "data.fasta", "-st", data.type, "-te", "tree.nwk", "-blfix", "-pre", "out", "-nt", "1"]
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = [program.absolute(), *options, "-me", "0.0001", "-m", case.spelling or case.model]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        report = Path(folder, "out.iqtree").read_text(encoding="utf-8")
    return float(re.findall(r"Log-likelihood of the tree: (\S+)", report)[0]), _estimates(case, report, log)


def likelihood_of(case: Case, values: dict[str, float]) -> float:
    return hyla.PhyloModel(_DATA[case.data].sequences(), case.model).log_likelihood(_TREE, values)


def names_without_a_case() -> set[str]:
    compared = {re.split(r"[+{]", case.model)[0].upper() for case in CASES}
    return set(catalogue.MODELS) - compared - NOT_OF_IQTREE


def main(program: Path, record: bool = False) -> bool:
    results, differences = {}, []
    print(f"{'':60}{'IQ-TREE':>12}{'Hyla':>12}")
    for case in CASES:
        theirs, values = results[case.title] = run_iqtree(program, case)
        ours = likelihood_of(case, values)
        differences.append(abs(ours - theirs))
        print(
            f"{case.title:60}{theirs:12.4f}{ours:12.4f}{'' if differences[-1] <= TOLERANCE else '  DIFFERS'}"
        )
    agreeing = sum(difference <= TOLERANCE for difference in differences)
    print(f"{agreeing} of {len(CASES)} agree. The largest difference is {max(differences):.4f}.")
    if lacking := names_without_a_case():
        print(f"These names have no case: {', '.join(sorted(lacking))}.")
    if record:
        lines = (f"{json.dumps(title)}: {json.dumps(result)}" for title, result in results.items())
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
    return agreeing == len(CASES) and not lacking
