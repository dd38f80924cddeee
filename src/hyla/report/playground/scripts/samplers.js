// The samplers. Each is made from (posterior, start, tuning, random), and its `step()` returns a move:
//
//   from, proposal, accepted   what the chain tried
//   draw                       where it is afterwards
//   hotMoves, swap             coupled chains only
//   path, divergence           HMC only

const CHAIN_COUNT = 4;

// Stan's threshold for calling a trajectory divergent.
const DIVERGENT_ENERGY_ERROR = 1000;

// A divergence is marked at the last point whose error was below this; after it the path is far away.
const SOUND_ENERGY_ERROR = 3;

const heatsOf = (lambda) => Array.from({ length: CHAIN_COUNT }, (_, index) => 1 / (1 + lambda * index));

/** A sliding window, on the posterior raised to the power `heat`. */
class Metropolis {
  constructor(posterior, start, { windowWidth }, random, heat = 1) {
    Object.assign(this, { posterior, windowWidth, random, heat });
    this.state = { point: start, logDensity: posterior.logDensity(start) };
  }

  step() {
    const from = this.state.point;
    const proposal = from.map((value) => value + this.windowWidth * (this.random.uniform() - 0.5));
    const logDensity = this.posterior.logDensity(proposal);
    const accepted = this.random.accepts(this.heat * (logDensity - this.state.logDensity));
    if (accepted) this.state = { point: proposal, logDensity };
    return { from, proposal, accepted, draw: this.state.point };
  }
}

/** Every chain moves, then two neighbours in heat try to trade places. Only the cold chain is recorded. */
class CoupledChains {
  constructor(posterior, start, tuning, random) {
    this.random = random;
    const heats = heatsOf(tuning.lambda);
    this.chains = heats.map((heat) => new Metropolis(posterior, start, tuning, random, heat));
  }

  step() {
    const [coldMove, ...hotMoves] = this.chains.map((chain) => chain.step());
    const swap = this.trySwap(Math.floor(this.random.uniform() * (CHAIN_COUNT - 1)));
    const { from, proposal, accepted } = coldMove;
    return { from, proposal, accepted, draw: this.chains[0].state.point, hotMoves, swap };
  }

  trySwap(pair) {
    const [cooler, hotter] = [this.chains[pair], this.chains[pair + 1]];
    const logRatio = (cooler.heat - hotter.heat) * (hotter.state.logDensity - cooler.state.logDensity);
    const accepted = this.random.accepts(logRatio);
    if (accepted) [cooler.state, hotter.state] = [hotter.state, cooler.state];
    return { pair, accepted };
  }
}

/** Hamiltonian Monte Carlo with a unit mass and a fixed number of leapfrog steps. */
class Hamiltonian {
  constructor(posterior, start, { stepSize, leapfrogSteps }, random) {
    Object.assign(this, { posterior, point: start, stepSize, leapfrogSteps, random });
  }

  step() {
    const from = this.point;
    // A path of one fixed length can be a whole orbit, and end where it began every time.
    const stepSize = this.stepSize * (0.8 + 0.4 * this.random.uniform());
    const momentum = [this.random.normal(), this.random.normal()];
    const { path, energyError, divergence } = this.trajectory({ point: from, momentum }, stepSize);
    const accepted = !divergence && this.random.accepts(-energyError);
    if (accepted) this.point = path.at(-1);
    return { from, proposal: path.at(-1), accepted, draw: this.point, path, divergence };
  }

  trajectory(particle, stepSize) {
    const startingEnergy = this.energy(particle);
    const path = [particle.point];
    let lastSound = particle.point;
    let energyError = 0;
    while (path.length <= this.leapfrogSteps) {
      particle = this.leapfrog(particle, stepSize);
      path.push(particle.point);
      energyError = this.energy(particle) - startingEnergy;
      // Negated, so that an energy that is not a number diverges too.
      if (!(energyError < DIVERGENT_ENERGY_ERROR)) return { path, energyError, divergence: lastSound };
      if (energyError < SOUND_ENERGY_ERROR) lastSound = particle.point;
    }
    return { path, energyError, divergence: null };
  }

  leapfrog({ point, momentum }, stepSize) {
    const along = (start, slope, time) => [start[0] + time * slope[0], start[1] + time * slope[1]];
    const halfway = along(momentum, this.posterior.gradient(point), stepSize / 2);
    const next = along(point, halfway, stepSize);
    return { point: next, momentum: along(halfway, this.posterior.gradient(next), stepSize / 2) };
  }

  energy({ point, momentum }) {
    return (momentum[0] ** 2 + momentum[1] ** 2) / 2 - this.posterior.logDensity(point);
  }
}

const SAMPLERS = { metropolis: Metropolis, coupled: CoupledChains, hmc: Hamiltonian };
