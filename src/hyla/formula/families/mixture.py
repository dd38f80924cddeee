"""`mixture(gaussian, gaussian)`: each row comes from one of several families, with the shares theta.

Each parameter of a component has its number: mu1, sigma1, theta1. As in brms, truncation cuts each component
by itself.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.scope import Scope, constant
from hyla.formula.families.base import (
    Conditions,
    Family,
    FamilyPart,
    Observations,
    Parameter,
    StanRow,
    Written,
)
from hyla.formula.families.numeric import NumericDistribution, NumericFamily
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Call, Node, Number, listed, operands, word
from hyla.formula.program.builder import Operand, Program, real
from hyla.formula.program.joint_priors import write_simplex
from hyla.formula.terms.owner import FURTHER, Owner, Request

_Value = TypeVar("_Value")
_MOST_COMPONENTS = 20
_ADDITIONS = ("weights", "trials", "cens", "trunc")
_THETA = Parameter("theta", "", "log", intercept_priors={"log": "logistic(0, 1)"}, typical=1)
_ORDERS = {"mu": True, "TRUE": True, "T": True, "none": False, "FALSE": False, "F": False}


class _MixtureDistribution(NamedTuple):
    shares: list[Floats]
    parts: list[NumericDistribution]

    def log_likelihood(self, seen: Observations) -> Floats:
        terms = (np.log(share) + part.log_likelihood(seen) for share, part in zip(*self, strict=True))
        return np.logaddexp.reduce(np.broadcast_arrays(*terms))

    def mean(self) -> Floats:
        return sum((share * part.mean() for share, part in zip(*self, strict=True)), np.zeros(1))

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        left, found = random.random(shape), self.parts[0].draw(shape, random)
        for share, part in zip(self.shares, self.parts[1:], strict=False):
            left = left - share
            found = np.where(left > 0, part.draw(shape, random), found)
        return found


@dataclass(frozen=True, kw_only=True)
class Mixture(Family):
    """A theta that has a formula is a log odds against the one that has none.

    Attributes:
        components: The families that are mixed.
        is_ordered: Whether the intercepts rise from each component to the next, which tells them apart.
        predicted: The thetas that have a formula.
        weights: The thetas that are fixed. They are scaled to a sum of 1.
    """

    components: tuple[NumericFamily, ...]
    is_ordered: bool
    predicted: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()

    has_numbers = True

    @property
    def _numbered(self) -> list[tuple[int, NumericFamily]]:
        return list(enumerate(self.components, 1))

    @property
    def _thetas(self) -> list[str]:
        return [f"theta{k}" for k, _ in self._numbered]

    @property
    def means(self) -> list[str]:
        return [f"mu{k}" for k, _ in self._numbered]

    @property
    def ordered_means(self) -> Sequence[str]:
        return self.means if self.is_ordered else ()

    @property
    def declared(self) -> Sequence[str]:
        return self._thetas

    def part_with(self, parameter: str) -> FamilyPart:
        name = parameter.rstrip("0123456789")
        if name == parameter:
            return FamilyPart(self.components[0], name)
        place, count = int(parameter.removeprefix(name)) - 1, len(self.components)
        quantiles = (place / count, (place + 1) / count) if self.is_ordered else (0, 1)
        return FamilyPart(self.components[place], name, quantiles)

    def fitted(self, scope: Scope, written: Specification) -> Self:
        thetas, components = self._thetas, tuple(each.fitted(scope, written) for each in self.components)
        predicted = tuple(name for name in thetas if name in written.parts)
        weights = tuple(written.fixed[name] for name in thetas if name in written.fixed)
        if predicted and (weights or len(predicted) != len(thetas) - 1):
            remedy = "Give a formula to all but one, which is the reference."
            raise InputError(f"Of {listed(thetas)}, {len(predicted)} have a formula.", remedy)
        if weights and not (len(weights) == len(thetas) and all(0 < each < np.inf for each in weights)):
            raise InputError(f"Only all of {listed(thetas)} can be fixed.", "Give each a number above 0.")
        for name in written.equated.keys() & thetas:
            raise InputError(f"{name} cannot equal another share.", "Fix all the shares, or none.")
        own = replace(self, components=components, predicted=predicted, weights=weights)
        return replace(own, parameters=_parameters(components))

    def notes(self) -> list[str]:
        if self.is_ordered or len({each.name for each in self.components}) == len(self.components):
            return []
        return [
            "Components of one family have no order here. Unless their priors or formulas differ, they can "
            "trade places, and then only predictions have a meaning, and not the parameters of one component."
        ]

    def observe(self, scope: Scope, response: Node, censoring: Call | None) -> Observations:
        """Each component must be able to give each response."""
        first, *_ = [each.observe(scope, response, censoring) for each in self.components]
        return first

    def takes_link_scale(self, given: Conditions, seen: Observations) -> bool:
        return False

    def events(self, given: Conditions, seen: Observations) -> NDArray[np.object_]:
        """The word of each component, or one word if they all have it."""
        by_part = zip(*(each.events(given, seen).tolist() for each in self.components), strict=True)
        return np.array([" ".join(own if len(set(own)) > 1 else own[:1]) for own in by_part], object)

    def _write_shares(
        self, program: Program, owner: Owner, known: Mapping[str, Operand]
    ) -> dict[str, Operand]:
        if self.predicted:
            return {name: known.get(name, Operand("1", False)) for name in self._thetas}
        if self.weights:
            shares, values = program.name("theta", owner.resp), np.divide(self.weights, sum(self.weights))
            line = f"vector[{len(values)}] {shares} = [{', '.join(map(real, values))}]';"
            program.add("transformed parameters", line)
        else:
            shares = write_simplex(program, len(self.components), owner.class_row("theta", "dirichlet(1)"))
            program.starts[shares] = 0, 0.5
        for place, name in enumerate(self._thetas):
            program.output(
                owner.named(name), FURTHER, shares, place, "derived" if self.weights else "parameter"
            )
        return {name: Operand(f"{shares}[{k}]", False) for k, name in enumerate(self._thetas, 1)}

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        for each in self.components:
            program.function(each.stan_functions)
        return self._write_shares(program, written.owner, written.values)

    def _own(self, k: int, values: Mapping[str, _Value]) -> dict[str, _Value]:
        """The values with those of component k under their plain names."""
        names = "mu", *self.components[k - 1].parameter_names
        return {**values, **{name: values[f"{name}{k}"] for name in names}}

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        terms = []
        for (k, part), own_event in zip(self._numbered, cycle(event.split())):
            own = row._replace(values=self._own(k, row.values))
            mass = part.stan_truncation(own)
            term = f"log({row.values[f'theta{k}']}) + {part.stan_likelihood(own_event, own)}"
            terms.append(f"{term} - ({mass})" if mass else term)
        total = terms[0]
        for term in terms[1:]:
            total = f"log_sum_exp({total},\n    {term})"
        if self.predicted:
            total += f" - log({' + '.join(row.values[name] for name in self._thetas)})"
        return total

    def read(self, request: Request, owner: Owner) -> dict[str, Floats]:
        return {
            name: np.ones((1, 1)) for name in self._thetas if self.predicted and name not in self.predicted
        }

    def normalised(self, values: dict[str, Floats]) -> dict[str, Floats]:
        total = sum(values[name] for name in self._thetas)
        return values | {name: values[name] / total for name in self._thetas}

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> _MixtureDistribution:
        parts = [part.distribution(self._own(k, values), given) for k, part in self._numbered]
        return _MixtureDistribution([values[name] for name in self._thetas], parts)


def _parameters(components: Sequence[Family]) -> tuple[Parameter, ...]:
    own = [(k, each) for k, family in enumerate(components, 1) for each in family.parameters]
    own += [(k, _THETA) for k in range(1, len(components) + 1)]
    # In a mixture, brms gives every shape this prior.
    priors = {"shape": "gamma(0.01, 0.01)"}
    return tuple(
        replace(each, name=f"{each.name}{k}", prior=priors.get(each.name, each.prior)) for k, each in own
    )


def _components(call: Call, repeats: Node, family_of: Callable[[Node], Family]) -> tuple[NumericFamily, ...]:
    counts = [constant(each) for each in operands(repeats, "c")]
    counts *= len(call.arguments) if len(counts) == 1 else 1
    if len(counts) != len(call.arguments) or any(count % 1 or count < 1 for count in counts):
        raise InputError(
            f"In {call}, nmix does not suit the families.", "Give one whole number, or one for each."
        )
    if not 2 <= sum(counts) <= _MOST_COMPONENTS:
        remedy = f"Give 2 to {_MOST_COMPONENTS}, as in mixture(gaussian, gaussian)."
        raise InputError(f"{call} has {sum(counts):g} components.", remedy)
    found = []
    for node, count in zip(call.arguments, counts, strict=True):
        family = family_of(node)
        if not (isinstance(family, NumericFamily) and family.can_be_mixed):
            raise InputError(
                f"In Hyla, the family {family.name} cannot be part of a mixture.", "Choose another."
            )
        found += [family] * int(count)
    if (
        len({each.is_discrete for each in found}) > 1
        or len({each.atoms for each in found if not each.is_discrete}) > 1
    ):
        raise InputError(
            f"{call} mixes probabilities with densities.", "Mix families of one kind of response."
        )
    return tuple(found)


def mixture_of(call: Call, family_of: Callable[[Node], Family]) -> Mixture:
    given = call.settings("nmix", "order")
    components = _components(call, given.get("nmix", Number(1)), family_of)
    order = (
        word(given["order"])
        if "order" in given
        else str(len({each.name for each in components}) == 1).upper()
    )
    if order not in _ORDERS:
        raise InputError(f"A mixture has no order '{order}'.", 'Give "mu" or "none".')
    taken = [[name for name in _ADDITIONS if name in each.additions.split()] for each in components]
    if len({"trials" in own for own in taken}) > 1:
        raise InputError(f"In {call}, only some of the families have trials.", "Mix families of one kind.")
    links = {f"{name}{k}": link for k, each in enumerate(components, 1) for name, link in each.links.items()}
    return Mixture(
        name=f"mixture({', '.join(each.name for each in components)})",
        mu_links="",
        parameters=_parameters(components),
        additions=" ".join(name for name in _ADDITIONS if all(name in own for own in taken)),
        is_discrete=components[0].is_discrete,
        lower=min(each.lower for each in components),
        upper=max(each.upper for each in components),
        links=links | {f"theta{k}": "log" for k in range(1, len(components) + 1)},
        components=components,
        is_ordered=_ORDERS[order],
    )
