"""The parameters of an analysis, shared among its subsets as MrBayes shares them, under MrBayes's names."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hyla.core.arrays import Floats
from hyla.formats.sequences import STATES
from hyla.phylo.analysis import Subset
from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.data.characters import Characters, constant_patterns, unseen_patterns
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.dating.model import DatedModel, Timescale, dated_model
from hyla.phylo.parameters import table as parameters
from hyla.phylo.parameters.priors import (
    BranchPrior,
    Dirichlet,
    Empirical,
    Fixed,
    Groupings,
    OrderedRatios,
    Prior,
    Terms,
)
from hyla.phylo.parameters.table import ONE, RATIO_LIMITS, ZERO, Coupling, Links, ParameterTable, Row
from hyla.phylo.substitution import protein
from hyla.phylo.substitution.model import PAIRS, SubstitutionModel
from hyla.phylo.substitution.state_spaces import NUCLEOTIDES_IN, THREE_LETTERS, changes_of, states_of

_LEAST_FREQUENCY = 1e-6  # A state that the data lack must not make the rate matrix singular.
_COUNTING_ROUNDS = 8  # This is as in IQ-TREE.
_SYMMETRY_LIMITS = (1e-6, 100.0)  # These are as in MrBayes.
_OMEGA_LIMITS = [(1e-8, 1.0), (1.0, 1.0), (1.0, RATIO_LIMITS[1])]  # The middle class is neutral.


@dataclass(frozen=True, eq=False)
class Division:
    """Patterns under one process: what one likelihood kernel works on."""

    patterns: Patterns
    links: Links
    subset: int = 0
    characters: Characters | None = None
    # If this is not 0, the patterns are those that could not be recorded, among this many that were.
    recorded: int = 0


@dataclass(frozen=True)
class SharedParameter:
    """A parameter, for people to read: the subsets that have it, and its prior."""

    title: str
    subsets: tuple[int, ...]
    prior: str


def _family(model: SubstitutionModel) -> str:
    return "dna" if model.kind in NUCLEOTIDES_IN else model.kind


def _counts_in_proportion(parts: Sequence[Patterns]) -> Floats:
    """As in IQ-TREE, a gap or an ambiguous cell is divided among its states by their frequencies."""
    counts = np.ones(parts[0].states)
    for _ in range(_COUNTING_ROUNDS):
        counts = counts * sum((part.weights / (tip @ counts)) @ tip for part in parts for tip in part.tips)
    return counts


class Linking:
    def __init__(
        self,
        subsets: Sequence[Subset],
        characters: Sequence[Sequence[Characters]],
        has_fixed_lengths: bool,
        timescale: Timescale | None = None,
    ) -> None:
        self._subsets, self._characters = subsets, characters
        self._numbers = [number for number in range(len(subsets)) if characters[number]]
        self.table = ParameterTable()
        self.shared: list[SharedParameter] = []
        self.branch_priors: list[BranchPrior] = []
        self._links = {number: Links((), ()) for number in self._numbers}
        self._own_frequencies: dict[Characters, range] = {}
        # The parameters are added in the order of MrBayes's columns.
        self.dated = self._add_clocks(timescale) if timescale else None
        if not timescale:
            self._add_tree_lengths(has_fixed_lengths)
        self._add_ratios()
        self._add_exchangeabilities()
        self._add_omegas()
        self._add_frequencies()
        self._add_rates_across_sites()
        self._add_invariable_shares()
        self._add_multipliers()
        self._add_matrices()
        self.divisions = tuple(each for number in self._numbers for each in self._divisions(number))

    def _groups(
        self,
        title: str,
        link: str,
        prior: Callable[[Subset], object],
        meaning: Callable[[int], Hashable] = lambda number: None,
    ) -> Iterator[tuple[list[int], SubstitutionModel, str]]:
        """For each parameter of a kind: the subsets that share it, one's model, and the end of its name.

        Subsets share it if they agree in its `link`, its `prior`, and what it means in their model.
        """
        groups: dict[Hashable, list[int]] = {}
        for number in self._numbers:
            subset = self._subsets[number]
            if prior(subset):
                key = subset.links.get(link, 0), prior(subset), meaning(number)
                groups.setdefault(key, []).append(number)
        for members in groups.values():
            first = self._subsets[members[0]]
            self.shared.append(SharedParameter(title, tuple(members), str(prior(first))))
            yield members, first.model, parameters.suffix_of(members, len(self._subsets))

    def _link(self, members: Sequence[int], **rows: object) -> None:
        self._links |= {number: replace(self._links[number], **rows) for number in members}  # type: ignore[arg-type]

    def _model(self, number: int) -> SubstitutionModel:
        return self._subsets[number].model

    def _add_clocks(self, timescale: Timescale) -> DatedModel:
        clocks: dict[Clock, list[int]] = {}
        for number in self._numbers:
            clocks.setdefault(self._subsets[number].clock, []).append(number)
        for lengths, (clock, members) in enumerate(clocks.items()):
            self._link(members, lengths=lengths)
            self.shared.append(SharedParameter("Clock", tuple(members), str(clock)))
        return dated_model(self.table, timescale, clocks, len(self._subsets))

    def _add_tree_lengths(self, are_fixed: bool) -> None:
        def prior(subset: Subset) -> object:
            return "fixed" if are_fixed else subset.branch_prior

        for members, _, suffix in self._groups("Branch lengths", "brlens", prior):
            self._link(members, lengths=len(self.branch_priors))
            self.branch_priors.append(self._subsets[members[0]].branch_prior)
            self.table.add_tree_length(f"TL{suffix}", are_fixed)

    def _add_ratios(self) -> None:
        def classes(number: int) -> str:
            return self._model(number).rate_classes

        groups = self._groups("Transition ratio (kappa)", "tratio", lambda each: each.model.kappa, classes)
        for members, model, suffix in groups:
            assert model.kappa
            rows = [ONE]
            for k in range(model.ratio_count):
                name = f"kappa{k + 1 if model.ratio_count > 1 else ''}{suffix}"
                prior = Fixed((model.kappa.values[k],)) if isinstance(model.kappa, Fixed) else model.kappa
                rows += self.table.add([name], prior, RATIO_LIMITS, start=2)
            self._link(members, exchangeabilities=tuple(rows[int(digit)] for digit in model.rate_classes))

    def _add_exchangeabilities(self) -> None:
        """For nucleotides these are at first the six of single bases."""
        table = self.table
        for members, model, suffix in self._groups("Exchange rates", "revmat", lambda each: each.model.rates):
            assert model.rates
            names = [f"r({a}<->{b}){suffix}" for a, b in combinations(STATES[_family(model)], 2)]
            prior = [Terms()] * len(names) if isinstance(model.rates, Groupings) else model.rates
            rows = table.add(names, prior)
            if isinstance(model.rates, Groupings):
                spelled = table.append(
                    Row(name + suffix, value, Terms(), is_discrete=True)
                    for name, value in (("gtrsubmodel", 123456), ("k_revmat", 6))
                )
                table.fix([model.rates.weight])
                table.couplings.append(Coupling(parameters.GROUPED, rows.start, rows.stop, spelled.start))
            self._link(members, exchangeabilities=tuple(rows))

    def _add_omegas(self) -> None:
        def priors(subset: Subset) -> str:
            omegas, shares = subset.model.omegas, subset.model.omega_shares
            text = "; ".join(map(str, omegas)) if isinstance(omegas, tuple) else str(omegas)
            return text + (f"; their shares {shares}" if shares else "")

        table = self.table
        for members, model, suffix in self._groups("dN/dS (omega)", "omega", priors):
            is_ny98 = isinstance(model.omegas, tuple) and model.omegas[1:2] == (Fixed((1.0,)),)
            classes = ["(-)", "(N)", "(+)"] if is_ny98 else ["(1)", "(2)", "(3)"]
            classes = classes if model.omega_shares else [""]
            names = [f"omega{each}{suffix}" for each in classes]
            if isinstance(model.omegas, OrderedRatios):
                bounds = 1e-8, RATIO_LIMITS[1]
                rows = [table.add([name], [Terms()], bounds, 0.03 * 10**k)[0] for k, name in enumerate(names)]
                table.couplings.append(Coupling(parameters.ORDERED_RATIOS, rows[0], rows[-1] + 1))
            else:
                limits = _OMEGA_LIMITS if model.omega_shares else [RATIO_LIMITS]
                each = zip(names, model.omegas, limits, strict=True)
                rows = [table.add([name], prior, own, 0.3)[0] for name, prior, own in each]
            shares: Sequence[int] = [ONE]
            if model.omega_shares:
                shares = table.add([f"pi{each}{suffix}" for each in classes], model.omega_shares)
            self._link(members, omegas=tuple(rows), class_shares=tuple(shares))

    def _counted(self, members: Sequence[int], prior: object) -> Floats:
        characters = [each for number in members for each in self._characters[number]]
        counts = np.sum([each.patterns.counts() for each in characters], axis=0)
        if prior == Empirical():
            counts = _counts_in_proportion([each.patterns for each in characters])
        if prior == Empirical(of_bases=True) and self._model(members[0]).kind in NUCLEOTIDES_IN:
            totals = np.sum([each.bases for each in characters if each.bases is not None], axis=0)
            bases = dict(zip(STATES["dna"], totals, strict=True))
            counts = np.array([np.prod([bases[base] for base in word]) for word in self._states(members[0])])
        shares = np.maximum(counts / np.sum(counts), _LEAST_FREQUENCY)
        return np.asarray(shares / shares.sum())

    def _states(self, number: int) -> tuple[str, ...]:
        model = self._model(number)
        return tuple(THREE_LETTERS.split()) if model.kind == "protein" else states_of(model.kind, model.code)

    def _add_frequencies(self) -> None:
        plain = self._groups("Frequencies", "statefreq", lambda each: each.model.frequencies, self._states)
        symmetric = self._groups(
            "Symmetric Dirichlet",
            "statefreq",
            lambda each: each.model.symmetry,
            lambda n: self._model(n).beta_categories,
        )
        for members, model, suffix in sorted([*plain, *symmetric], key=lambda group: group[0]):
            if model.symmetry:
                self._add_symmetry(members, model.symmetry, f"alpha_symdir{suffix}", model.beta_categories)
                continue
            names = [f"pi({state}){suffix}" for state in self._states(members[0])]
            counted = self._counted(members, model.frequencies)
            if isinstance(model.frequencies, Empirical | None):
                rows = self.table.fix(counted)
            else:
                rows = self.table.add(names, model.frequencies, start=counted + 0.2 / len(names))
            self._link(members, frequencies=tuple(rows))

    def _add_symmetry(self, members: Sequence[int], prior: Prior, name: str, categories: int) -> None:
        """Two states are averaged over categories of frequencies; more have frequencies of their own."""
        (symmetry,) = self.table.add([name], prior, _SYMMETRY_LIMITS)
        self._link(members, symmetry=symmetry, class_shares=(ONE,) * categories)
        wide = [each for number in members for each in self._characters[number] if each.patterns.states > 2]
        for each in sorted(wide, key=lambda each: each.sites[0, 0]):
            names = [f"pi_{each.sites[0, 0] + 1}({state})" for state in range(each.patterns.states)]
            rows = self._own_frequencies[each] = self.table.add(names, [Terms()] * len(names))
            self.table.couplings.append(Coupling(parameters.SYMMETRIC, rows.start, rows.stop, symmetry))

    def _add_rates_across_sites(self) -> None:
        def spread(number: int) -> Hashable:
            model = self._model(number)
            return _family(model), model.categories, model.is_lognormal

        title = "Shape of the rates across sites"
        for members, model, suffix in self._groups(title, "shape", lambda each: each.model.shape, spread):
            assert model.shape
            name = "sigma" if model.is_lognormal else "alpha"
            (shape,) = self.table.add([name + suffix], model.shape, parameters.SHAPE_LIMITS)
            self._link(members, shape=shape, rate_categories=model.categories)
            self._link(members, is_lognormal=model.is_lognormal)

    def _add_invariable_shares(self) -> None:
        title, kind = "Invariable share (pinvar)", lambda number: self._model(number).kind
        for members, model, suffix in self._groups(title, "pinvar", lambda each: each.model.pinvar, kind):
            assert model.pinvar
            self._link(members, pinvar=self.table.add([f"pinvar{suffix}"], model.pinvar, start=0.2)[0])

    def _add_multipliers(self) -> None:
        """The rows hold each subset's share of the total rate. The weighted mean of the multipliers is 1."""
        varying = self._groups(
            "Rate multipliers",
            "ratemultiplier",
            lambda each: each.rate_weight and "Dirichlet on their shares of the total rate",
            lambda number: 0 if self.dated else self._links[number].lengths,
        )
        for members, _, _ in varying:
            if len(members) == 1:  # A single multiplier is its own mean, and so is 1.
                self.shared.pop()
                continue
            # MrBayes counts each nucleotide of a doublet twice here, and each of a codon three times.
            sites = [sum(each.sites.size for each in self._characters[number]) for number in members]
            sizes = np.array([NUCLEOTIDES_IN.get(self._model(number).kind, 1) for number in members]) * sites
            prior = Dirichlet(tuple(self._subsets[number].rate_weight or 1 for number in members))
            rows = self.table.add([f"m{{{number + 1}}}" for number in members], prior, start=sizes)
            for number, row, share in zip(members, rows, (sizes / sizes.sum()).tolist(), strict=True):
                self.table.rows[row] = replace(self.table.rows[row], unit=share)
                self._link([number], rate=row, speed=1 / share)

    def _add_matrices(self) -> None:
        table = self.table
        groups = self._groups("Amino-acid matrix", "aamodel", lambda each: each.model.matrices)
        for members, model, suffix in groups:
            assert model.matrices
            names, pairs = model.matrices.names, len(protein.MATRICES["poisson"].exchangeabilities)
            published = protein.IQTREE_MATRICES if model.matrices.of_iqtree else protein.MATRICES
            first, *others = [table.fix(np.concatenate(published[name])) for name in names]
            if others:
                weights = table.fix(np.array(model.matrices.weights) / sum(model.matrices.weights))
                likeliest = float(np.argmax(model.matrices.weights))
                (choice,) = table.append([Row(f"aamodel{suffix}", likeliest, Terms(), is_discrete=True)])
                coupling = Coupling(parameters.WEIGHTED_CHOICE, weights.start, weights.stop, choice)
                table.couplings.append(coupling)
                self._link(members, choice=choice, stride=len(first))
            self._link(members, exchangeabilities=tuple(first[:pairs]))
            without_own = [each for each in members if others or not self._links[each].frequencies]
            self._link(without_own, frequencies=tuple(first[pairs:]))

    def _completed(self, number: int, states: int, characters: Characters | None) -> Links:
        """A subset's links, with a row for every pair of states and for every frequency."""
        links, model = self._links[number], self._model(number)
        if characters in self._own_frequencies:
            own = tuple(self._own_frequencies[characters])
            links = replace(links, frequencies=own, symmetry=ZERO, class_shares=(ONE,))
        links = replace(links, frequencies=links.frequencies or tuple(self.table.fix([1 / states])) * states)
        if model.kind in NUCLEOTIDES_IN:
            changes, six = changes_of(model.kind, model.code), links.exchangeabilities or (ONE,) * len(PAIRS)
            return replace(
                links,
                exchangeabilities=tuple(ZERO if each.pair is None else six[each.pair] for each in changes),
                is_nonsynonymous=tuple(change.is_nonsynonymous for change in changes),
                speed=links.speed * NUCLEOTIDES_IN[model.kind],
            )
        is_ordered = bool(characters and characters.is_ordered)
        steps = tuple(ZERO if is_ordered and j > i + 1 else ONE for i, j in combinations(range(states), 2))
        return replace(links, exchangeabilities=links.exchangeabilities or steps)

    def _divisions(self, number: int) -> Iterator[Division]:
        own, unseen = self._characters[number], self._model(number).unseen
        for each in own:
            yield Division(each.patterns, self._completed(number, each.patterns.states, each), number, each)
        taxa = len(own[0].patterns.tips)
        if unseen and self._model(number).states:
            # As in IQ-TREE, the correction is made under the characters' own process.
            for each in own:
                links, states = self._completed(number, each.patterns.states, each), each.patterns.states
                yield Division(constant_patterns(states, taxa), links, number, recorded=len(each.sites))
        elif unseen:
            links, recorded = self._completed(number, 2, None), sum(len(each.sites) for each in own)
            yield Division(unseen_patterns(unseen, taxa), links, number, recorded=recorded)
