// What a run's draws say. A number that cannot be estimated yet is NaN.

const FEWEST_DRAWS_FOR_ESS = 10;
const MOST_BLOCKS = 1000;
const HISTOGRAM_BINS = 45;

function meanOf(values) {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index];
  return sum / values.length;
}

function autocovariance(values, mean, lag) {
  let sum = 0;
  for (let index = lag; index < values.length; index++) {
    sum += (values[index] - mean) * (values[index - lag] - mean);
  }
  return sum / values.length;
}

/** The squared Monte Carlo error of the mean, by Geyer's initial monotone sequence. */
function varianceOfMean(values) {
  const mean = meanOf(values);
  let total = -autocovariance(values, mean, 0);
  let pair = Infinity;
  for (let lag = 0; lag + 1 < values.length; lag += 2) {
    pair = Math.min(pair, autocovariance(values, mean, lag) + autocovariance(values, mean, lag + 1));
    if (pair <= 0) break;
    total += 2 * pair;
  }
  return Math.max(total, 0) / values.length;
}

function effectiveSampleSize(draws) {
  if (draws.length < FEWEST_DRAWS_FOR_ESS) return NaN;
  if (draws.every((draw) => draw === draws[0])) return 1;
  // The means of blocks have the draws' mean and so its error, and are few enough to do between frames.
  const size = Math.ceil(draws.length / MOST_BLOCKS);
  const blocks = Float64Array.from({ length: Math.floor(draws.length / size) }, (_, index) =>
    meanOf(draws.subarray(index * size, (index + 1) * size)),
  );
  const ess = autocovariance(draws, meanOf(draws), 0) / varianceOfMean(blocks);
  // Draws that alternate are worth more than their number. The ceiling is Stan's.
  return Math.min(ess, draws.length * Math.log10(draws.length));
}

/** The share of all the draws that falls in each bin. */
function histogram(draws, [low, high]) {
  const shares = new Float64Array(HISTOGRAM_BINS);
  for (let index = 0; index < draws.length; index++) {
    const bin = Math.floor(((draws[index] - low) / (high - low)) * HISTOGRAM_BINS);
    if (bin >= 0 && bin < HISTOGRAM_BINS) shares[bin] += 1 / draws.length;
  }
  return shares;
}

function summarise(run) {
  const [xs, ys] = run.kept;
  const parameters = [xs, ys].map((draws, axis) => {
    const mean = meanOf(draws);
    return {
      mean,
      sd: Math.sqrt((autocovariance(draws, mean, 0) * draws.length) / (draws.length - 1)),
      ess: effectiveSampleSize(draws),
      histogram: histogram(draws, run.posterior.axes[axis].view),
    };
  });
  const shareIn = (contains) => meanOf(xs.map((x, index) => contains([x, ys[index]])));
  return {
    steps: run.steps,
    acceptance: run.accepted / run.steps,
    divergences: run.divergences.length,
    swapRates: run.swaps.map(({ tried, accepted }) => accepted / tried),
    parameters,
    ess: Math.min(...parameters.map(({ ess }) => ess)),
    weights: Object.values(run.posterior.regions).map(shareIn),
  };
}
