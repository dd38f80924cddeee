// One run of one sampler: its draws and its tallies.

// A page left open must not fill the memory.
const MOST_STEPS = 100_000;
const MOVES_REMEMBERED = 60;
const BURN_IN_SHARE = 0.1;

class Run {
  /** `settings` names the posterior and the sampler, and holds the tuning, the start and the seed. */
  constructor(settings) {
    this.settings = { ...settings };
    this.posterior = POSTERIORS[settings.posterior];
    const random = new Random(settings.seed);
    this.sampler = new SAMPLERS[settings.sampler](this.posterior, settings.start, settings, random);
    this.columns = [new Float64Array(MOST_STEPS), new Float64Array(MOST_STEPS)];
    this.steps = 0;
    this.accepted = 0;
    this.swaps = Array.from({ length: CHAIN_COUNT - 1 }, () => ({ tried: 0, accepted: 0 }));
    this.divergences = [];
    this.recentMoves = [];
  }

  get isFull() {
    return this.steps === MOST_STEPS;
  }

  get burnIn() {
    return Math.floor(this.steps * BURN_IN_SHARE);
  }

  get position() {
    return this.recentMoves.at(-1)?.draw ?? this.settings.start;
  }

  /** Each parameter's draws after the burn-in. */
  get kept() {
    return this.columns.map((column) => column.subarray(this.burnIn, this.steps));
  }

  advance(count) {
    for (let done = 0; done < count && !this.isFull; done++) this.record(this.sampler.step());
  }

  record(move) {
    this.columns[0][this.steps] = move.draw[0];
    this.columns[1][this.steps] = move.draw[1];
    this.steps++;
    if (move.accepted) this.accepted++;
    if (move.divergence) this.divergences.push(move.divergence);
    if (move.swap) this.swaps[move.swap.pair].tried++;
    if (move.swap?.accepted) this.swaps[move.swap.pair].accepted++;
    this.recentMoves.push(move);
    if (this.recentMoves.length > MOVES_REMEMBERED) this.recentMoves.shift();
  }
}
