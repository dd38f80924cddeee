"""The birth-death process with fossils, in epochs (Stadler 2010; Gavryushkina et al. 2014).

A lineage's *survival* u is the chance that it has a sampled descendant: u' = psi + (lambda - mu - psi) u -
lambda u². The density that it runs from one age to a younger one, and nothing else of it is sampled, is a
ratio of *flows*. Both are written as sums of positive terms, which stay accurate however few are sampled.
"""

import math

from hyla.core.jit import helper
from hyla.phylo.sampler.dated.state import DatedState, Epochs

_LOG_4 = math.log(4.0)


@helper
def epoch_of(epochs: Epochs, age: float) -> int:
    epoch = epochs.count - 1
    while epoch > 0 and age <= epochs.starts[epoch]:
        epoch -= 1
    return epoch


@helper
def _solution(epochs: Epochs, epoch: int, age: float) -> tuple[float, float, float]:
    """How much of the start's influence is lost, what is left, and the denominator of both solutions."""
    lost = -math.expm1(epochs.speed[epoch] * (epochs.starts[epoch] - age))
    left = 1.0 - lost if lost < 0.99 else math.exp(epochs.speed[epoch] * (epochs.starts[epoch] - age))
    weight = epochs.speed_less_growth[epoch] + 2.0 * epochs.birth[epoch] * epochs.survival[epoch]
    return lost, left, weight * lost + 2.0 * epochs.speed[epoch] * left


@helper
def survival(epochs: Epochs, epoch: int, age: float) -> float:
    lost, left, denominator = _solution(epochs, epoch, age)
    kept = epochs.speed_plus_growth[epoch] * lost + 2.0 * epochs.speed[epoch] * left
    return (epochs.survival[epoch] * kept + 2.0 * epochs.sampling[epoch] * lost) / denominator


@helper
def log_flow(epochs: Epochs, epoch: int, age: float) -> float:
    speed, denominator = epochs.speed[epoch], _solution(epochs, epoch, age)[2]
    decay = speed * (age - epochs.starts[epoch])
    return epochs.log_flow[epoch] + _LOG_4 - decay + 2.0 * math.log(speed / denominator)


@helper
def log_forks_until(epochs: Epochs, age: float) -> float:
    """In a first epoch with no fossils: the integral of the density of a fork's age, up to a constant."""
    lost, _, denominator = _solution(epochs, 0, age)
    return math.log(2.0 * epochs.birth[0] * epochs.survival[0] * lost / denominator)


@helper
def set_epochs(state: DatedState) -> None:
    """From MrBayes's parameters: lambda - mu, mu / lambda and psi / (mu + psi)."""
    prior, epochs = state.tree_prior, state.tree_prior.epochs
    epochs.survival[0], epochs.log_flow[0] = prior.sampled, 0.0
    for epoch in range(epochs.count):
        net, turnover = state.values[epochs.rows[3 * epoch]], state.values[epochs.rows[3 * epoch + 1]]
        share = state.values[epochs.rows[3 * epoch + 2]]
        birth = net / (1.0 - turnover)
        # Where a fossil ends its lineage, it counts as a death in the first two.
        sampling = birth * turnover * (share if prior.removes else share / (1.0 - share))
        growth = net if prior.removes else net - sampling
        speed = math.sqrt(growth**2 + 4.0 * birth * sampling)
        larger = speed + abs(growth)
        smaller = 4.0 * birth * sampling / larger
        epochs.birth[epoch], epochs.log_birth[epoch] = birth, math.log(birth)
        epochs.sampling[epoch], epochs.speed[epoch] = sampling, speed
        epochs.speed_less_growth[epoch] = smaller if growth > 0.0 else larger
        epochs.speed_plus_growth[epoch] = larger if growth > 0.0 else smaller
        if epoch:
            epochs.survival[epoch] = survival(epochs, epoch - 1, epochs.starts[epoch])
            epochs.log_flow[epoch] = log_flow(epochs, epoch - 1, epochs.starts[epoch])
