"""A slow and obvious interpreter of BUGS, with SciPy's densities. It shares only the parser with Hyla."""

import itertools
import operator

import numpy as np
from scipy import special, stats

from hyla.jags.syntax import tree
from hyla.jags.syntax.parser import parse

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": np.less,
    ">": np.greater,
    "==": np.equal,
    ">=": np.greater_equal,
    ":": lambda first, last: np.arange(first, last + 1),
}
FUNCTIONS = {
    "exp": np.exp,
    "ilogit": special.expit,
    "pow": np.power,
    "negate": np.negative,
    "sort": np.sort,
    "sum": np.sum,
    "prod": np.prod,
    "length": np.size,
    "max": max,
    "min": min,
    "inprod": np.dot,
    "c": lambda *parts: np.hstack(parts),
    "rep": lambda x, times: np.tile(x, int(times)),
    "step": lambda x: float(x >= 0),
}
LOG_DENSITIES = {
    "dbern": lambda y, p: special.xlogy(y, p) + special.xlog1py(1 - y, -p) if y in (0, 1) else -np.inf,
    "dbin": lambda y, p, n: stats.binom._logpmf(y, n, p) if 0 <= y <= n else -np.inf,
    "dpois": lambda y, rate: stats.poisson._logpmf(y, rate) if y >= 0 else -np.inf,
    "dnegbin": lambda y, p, r: stats.nbinom._logpmf(y, r, p),
    "dcat": lambda y, p: np.log(p[int(y) - 1] / p.sum()) if 1 <= y <= len(p) else -np.inf,
    "dmulti": lambda y, p, n: stats.multinomial.logpmf(y, n, p / p.sum()),
    "dnorm": lambda y, mu, tau: stats.norm._logpdf((y - mu) * tau**0.5) + np.log(tau) / 2,
    "dunif": lambda y, a, b: -np.log(b - a) if a <= y <= b else -np.inf,
    "dgamma": lambda y, r, rate: stats.gamma._logpdf(y * rate, r) + np.log(rate),
    "ddirch": lambda y, alpha: stats.dirichlet.logpdf(y, alpha),
    "dsum": lambda y, *parts: 0.0 if y == sum(parts) else -np.inf,
    "dinterval": lambda y, t, cuts: 0.0 if y == np.sum(t > cuts) else -np.inf,
}


class Plain:
    """`values` has an array for every node, of its right shape, with NaN for what is not known."""

    def __init__(self, code, values):
        self.values = {name: np.array(each, float) for name, each in values.items()}
        relations = parse(code).model
        self.statements = [(each, at) for each in relations for at in self.iterations(each.loops, {})]

    def iterations(self, loops, at):
        if not loops:
            yield at
            return
        for value in np.atleast_1d(self.value(loops[0].over, at)):
            yield from self.iterations(loops[1:], at | {loops[0].counter: value})

    def place(self, node, at):
        indices = [slice(None) if each is None else self.value(each, at) - 1 for each in node.indices]
        if any(np.isnan(each).any() for each in indices if not isinstance(each, slice)):
            raise LookupError
        return tuple(each if isinstance(each, slice) else np.asarray(each, int) for each in indices)

    def value(self, node, at):
        if isinstance(node, tree.Number):
            return node.value
        if isinstance(node, tree.Variable):
            found = at[node.name] if node.name in at else self.values[node.name][self.place(node, at)]
            if np.isnan(found).any():
                raise LookupError
            return found
        first, *others = (self.value(each, at) for each in node.parts)
        if isinstance(node, tree.Application):
            return FUNCTIONS[node.name](first, *others)
        for sign, other in zip(node.operators, others, strict=True):
            first = OPERATORS[sign](first, other) * 1.0
        return first

    def latent(self):
        """The array and the place of each stochastic element that is not known."""
        found = []
        for relation, at in self.statements:
            array = self.values[relation.left.name]
            places = np.arange(array.size).reshape(array.shape)[self.place(relation.left, at)].ravel()
            found += [
                (relation.left.name, i) for i in places if relation.is_stochastic and np.isnan(array.flat[i])
            ]
        return found

    @np.errstate(all="ignore")
    def log_density(self):
        """It also computes the deterministic nodes."""
        waiting = [each for each in self.statements if not each[0].is_stochastic]
        for relation, at in waiting:
            self.values[relation.left.name][self.place(relation.left, at)] = np.nan
        while waiting:
            relation, at = waiting.pop(0)
            try:
                self.values[relation.left.name][self.place(relation.left, at)] = self.value(
                    relation.right, at
                )
            except LookupError:
                waiting.append((relation, at))
        total = 0.0
        for relation, at in self.statements:
            if relation.is_stochastic and total > -np.inf:
                arguments = (self.value(each, at) for each in (relation.left, *relation.right.parts))
                total += LOG_DENSITIES[relation.right.name](*arguments)
        return total

    def enumerated(self, states, name):
        """The log of the sum over all joint states of the unknowns, and the mean and SD of a node under it."""
        latent, logs, values = self.latent(), [], []
        for joint in itertools.product(*(states[array] for array, _ in latent)):
            for (array, place), state in zip(latent, joint, strict=True):
                self.values[array].flat[place] = state
            logs.append(self.log_density())
            values.append(self.values[name].ravel().copy())
        for array, place in latent:
            self.values[array].flat[place] = np.nan
        weights = special.softmax(logs)
        mean = weights @ np.array(values)
        return special.logsumexp(logs), mean, np.sqrt(weights @ (values - mean) ** 2)
