// A seeded generator, so that a class with one seed sees one run.

/** Chris Doty-Humphrey's small fast counting generator, SFC32. */
class Random {
  constructor(seed) {
    this.state = Uint32Array.of(0, seed, 0, 1);
    // Neighbouring seeds start alike, and a few rounds part them.
    for (let round = 0; round < 16; round++) this.uniform();
  }

  /** Strictly between 0 and 1, so its logarithm is finite. */
  uniform() {
    const state = this.state;
    const bits = (state[0] + state[1] + state[3]++) >>> 0;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + bits;
    return (bits + 0.5) / 2 ** 32;
  }

  normal() {
    return Math.sqrt(-2 * Math.log(this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  /** Metropolis's rule: true with probability min(1, ratio), and false if the ratio is not a number. */
  accepts(logRatio) {
    return Math.log(this.uniform()) < logRatio;
  }
}
