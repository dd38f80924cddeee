"""The checks that need no data: that functions and distributions exist, and have their arguments."""

from hyla.core.errors import suggest
from hyla.jags.building.functions import FUNCTIONS
from hyla.jags.distributions.base import Distribution
from hyla.jags.distributions.observable import Sum
from hyla.jags.distributions.registry import DISTRIBUTIONS, NOT_SUPPORTED
from hyla.jags.distributions.scalar import Scalar
from hyla.jags.syntax import tree

_AS_DISTRIBUTION = "To give a node this distribution, write ~ in place of <-."
_OF_SIZES = ("length", "dim")
_FROM_WINBUGS = {
    "cut": "Fit the two parts of the model one after the other.",
    "ranked": "Write x <- sort(v), and take an element of x.",
}


def _check_function(node: tree.Application) -> None:
    if node.name in _FROM_WINBUGS:
        raise node.place.unsupported(f"WinBUGS's {node.name}()", _FROM_WINBUGS[node.name])
    if node.name not in FUNCTIONS and node.name not in _OF_SIZES:
        remedy = suggest(node.name, FUNCTIONS, "The manual lists the functions.")
        remedy = _AS_DISTRIBUTION if node.name in DISTRIBUTIONS else remedy
        raise node.place.error(f"There is no function '{node.name}'.", remedy)
    arity, given = FUNCTIONS[node.name].arity if node.name in FUNCTIONS else 1, len(node.arguments)
    if given != (arity or given) or not given:
        remedy = (
            _AS_DISTRIBUTION if node.name in DISTRIBUTIONS and given + 1 == arity else "Check the commas."
        )
        wanted = "1 argument" if arity == 1 else f"{arity or 'some'} arguments"
        raise node.place.error(f"{node.name} takes {wanted}, but has {given}.", remedy)


def distribution_of(relation: tree.Relation) -> Distribution:
    node = relation.right
    assert isinstance(node, tree.Application)
    if node.name in NOT_SUPPORTED:
        raise node.place.unsupported(f"the distribution {node.name}", NOT_SUPPORTED[node.name])
    if node.name not in DISTRIBUTIONS:
        remedy = suggest(node.name, DISTRIBUTIONS, "The manual lists the distributions.")
        raise node.place.error(f"There is no distribution '{node.name}'.", remedy)
    found, given = DISTRIBUTIONS[node.name], len(node.arguments)
    if not given if isinstance(found, Sum) else given != len(found.parameters):
        names = ", ".join(each.name for each in found.parameters) if not isinstance(found, Sum) else "a, b"
        raise node.place.error(f"{node.name} cannot take {given} arguments.", f"Write {node.name}({names}).")
    if relation.limits and not (isinstance(found, Scalar) and found.has_tails):
        is_censored = isinstance(found, Scalar) and not relation.limits.truncates
        if not is_censored:
            raise node.place.error(f"{node.name} cannot have limits.", "Remove them.")
    return found


def check_names(program: tree.Program) -> None:
    for declaration in program.declarations:
        for call in (each for each in declaration.walk() if isinstance(each, tree.Application)):
            _check_function(call)
    for relation in (*program.data, *program.model):
        if relation.is_stochastic:
            distribution_of(relation)
        for node in (each for expression in relation.expressions() for each in expression.walk()):
            if isinstance(node, tree.Application) and not (relation.is_stochastic and node is relation.right):
                _check_function(node)
