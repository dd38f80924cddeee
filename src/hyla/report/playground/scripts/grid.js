// The grid's answer: the posterior added up cell by cell, with no chance involved.

const GRID_CELLS = 200;

const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** The cells along one axis and, once the grid has filled them, that parameter's marginal. */
class GridAxis {
  constructor({ limits: [low, high], crowding }) {
    const place = (index) => {
      const even = (2 * index) / GRID_CELLS - 1;
      const offset = crowding ? Math.sinh(crowding * even) / Math.sinh(crowding) : even;
      return (low + high) / 2 + (offset * (high - low)) / 2;
    };
    this.edges = Array.from({ length: GRID_CELLS + 1 }, (_, index) => place(index));
    this.centres = Array.from({ length: GRID_CELLS }, (_, index) => place(index + 0.5));
    this.widths = this.centres.map((_, index) => this.edges[index + 1] - this.edges[index]);
    this.masses = this.centres.map(() => 0);
  }

  get mean() {
    return sumOf(this.centres.map((centre, index) => centre * this.masses[index]));
  }

  get sd() {
    const mean = this.mean;
    return Math.sqrt(sumOf(this.centres.map((centre, index) => (centre - mean) ** 2 * this.masses[index])));
  }

  massBetween(low, high) {
    const overlap = (index) => Math.min(high, this.edges[index + 1]) - Math.max(low, this.edges[index]);
    return sumOf(this.masses.map((mass, index) => (mass * Math.max(0, overlap(index))) / this.widths[index]));
  }

  quantile(probability) {
    let below = 0;
    return this.centres.find((_, index) => (below += this.masses[index]) >= probability);
  }
}

class Grid {
  constructor(posterior) {
    this.axes = posterior.axes.map((axis) => new GridAxis(axis));
    const [across, up] = this.axes;
    this.logDensities = across.centres.map((x) => up.centres.map((y) => posterior.logDensity([x, y])));
    this.highest = Math.max(...this.logDensities.map((column) => Math.max(...column)));

    this.cells = this.logDensities.flatMap((column, i) =>
      column.map((logDensity, j) => {
        const mass = Math.exp(logDensity - this.highest) * across.widths[i] * up.widths[j];
        return { i, j, logDensity, mass };
      }),
    );
    const total = sumOf(this.cells.map((cell) => cell.mass));
    for (const cell of this.cells) {
      cell.mass /= total;
      across.masses[cell.i] += cell.mass;
      up.masses[cell.j] += cell.mass;
    }
    this.cells.sort((first, second) => second.logDensity - first.logDensity);

    this.moments = this.axes.map(({ mean, sd }) => ({ mean, sd }));
    this.weights = Object.values(posterior.regions).map((contains) => {
      const inside = this.cells.filter(({ i, j }) => contains([across.centres[i], up.centres[j]]));
      return sumOf(inside.map((cell) => cell.mass));
    });
  }

  /** The log density whose contour encloses this much of the posterior. */
  levelHolding(probability) {
    let inside = 0;
    return this.cells.find((cell) => (inside += cell.mass) >= probability).logDensity;
  }

  /** The contour at a log density, by marching squares: a list of [point, point] segments. */
  contour(level) {
    const [xs, ys] = this.axes.map((axis) => axis.centres);
    const isAbove = (i, j) => this.logDensities[i][j] > level;
    const crossing = (i, j, k, l) => {
      const along = (level - this.logDensities[i][j]) / (this.logDensities[k][l] - this.logDensities[i][j]);
      return [xs[i] + along * (xs[k] - xs[i]), ys[j] + along * (ys[l] - ys[j])];
    };
    const segments = [];
    let waiting = null;
    // A contour that enters a square leaves it, so the crossings pair off.
    const visitSide = (i, j, k, l) => {
      if (isAbove(i, j) === isAbove(k, l)) return;
      if (waiting) segments.push([waiting, crossing(i, j, k, l)]);
      waiting = waiting ? null : crossing(i, j, k, l);
    };
    for (let i = 0; i + 1 < GRID_CELLS; i++) {
      for (let j = 0; j + 1 < GRID_CELLS; j++) {
        visitSide(i, j, i + 1, j);
        visitSide(i + 1, j, i + 1, j + 1);
        visitSide(i + 1, j + 1, i, j + 1);
        visitSide(i, j + 1, i, j);
      }
    }
    return segments;
  }
}
