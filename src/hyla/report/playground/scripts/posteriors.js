// The posteriors. A point is [x, y], and each log density is known up to a constant.
//
// An axis has the range that is drawn (`view`) and a wider one that the grid adds up (`limits`).
// `tuning` is where the sliders start, and `regions` are the parts whose weights are reported.

/** height ~ Normal(mu, sigma), mu ~ Normal(160, 20), sigma ~ Exponential(rate 0.1). */
function heightsPosterior(heights) {
  const count = heights.length;
  const mean = heights.reduce((sum, height) => sum + height) / count;
  const scatter = heights.reduce((sum, height) => sum + (height - mean) ** 2, 0);
  const squaresAbout = (mu) => scatter + count * (mu - mean) ** 2;
  return {
    axes: [
      { symbol: "μ", view: [146.5, 160.5], limits: [141, 166] },
      { symbol: "σ", view: [5, 14.5], limits: [4, 21] },
    ],
    start: [149, 12.5],
    tuning: { windowWidth: 6, stepSize: 0.2, leapfrogSteps: 12 },
    regions: {},
    logDensity([mu, sigma]) {
      if (sigma <= 0) return -Infinity;
      const logLikelihood = -count * Math.log(sigma) - squaresAbout(mu) / (2 * sigma ** 2);
      return logLikelihood - ((mu - 160) / 20) ** 2 / 2 - 0.1 * sigma;
    },
    gradient: ([mu, sigma]) => [
      (count * (mean - mu)) / sigma ** 2 - (mu - 160) / 20 ** 2,
      squaresAbout(mu) / sigma ** 3 - count / sigma - 0.1,
    ],
  };
}

/** Two round normal peaks, eleven SDs apart. */
function peaksPosterior() {
  const variance = 0.45 ** 2;
  const small = { centre: [-2, -1.5], weight: 0.3 };
  const large = { centre: [2, 1.5], weight: 0.7 };
  const logTerm = ({ centre, weight }, [x, y]) =>
    Math.log(weight) - ((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * variance);
  const shareOfLarge = (point) => 1 / (1 + Math.exp(logTerm(small, point) - logTerm(large, point)));
  return {
    axes: [
      { symbol: "x", view: [-5.5, 5.5], limits: [-6, 6] },
      { symbol: "y", view: [-4.6, 4.6], limits: [-5, 5] },
    ],
    start: [-3, -0.5],
    tuning: { windowWidth: 2, stepSize: 0.08, leapfrogSteps: 10 },
    regions: {
      smallPeak: (point) => shareOfLarge(point) < 0.5,
      largePeak: (point) => shareOfLarge(point) >= 0.5,
    },
    logDensity(point) {
      const [first, second] = [logTerm(small, point), logTerm(large, point)];
      return Math.max(first, second) + Math.log1p(Math.exp(-Math.abs(first - second)));
    },
    gradient(point) {
      const share = shareOfLarge(point);
      const pull = (axis) => share * large.centre[axis] + (1 - share) * small.centre[axis] - point[axis];
      return [pull(0) / variance, pull(1) / variance];
    },
  };
}

/** x ~ Normal(0, 1), y ~ Normal(0.7 x², 0.35). */
function bananaPosterior() {
  const bend = 0.7;
  const variance = 0.35 ** 2;
  return {
    axes: [
      { symbol: "x", view: [-3.5, 3.5], limits: [-4.8, 4.8] },
      { symbol: "y", view: [-1.6, 6.4], limits: [-2, 16] },
    ],
    start: [-2, 3],
    tuning: { windowWidth: 2.5, stepSize: 0.08, leapfrogSteps: 30 },
    regions: {},
    logDensity: ([x, y]) => -(x ** 2) / 2 - (y - bend * x ** 2) ** 2 / (2 * variance),
    gradient([x, y]) {
      const offRidge = (y - bend * x ** 2) / variance;
      return [2 * bend * x * offRidge - x, -offRidge];
    },
  };
}

/** theta ~ Normal(0, tau), tau ~ half-Normal(0, 1), over log tau. The Jacobian cancels theta's 1/tau. */
function funnelPosterior() {
  return {
    axes: [
      // Even cells would be wider than the neck, so they crowd towards the middle.
      { symbol: "θ", view: [-4, 4], limits: [-14, 14], crowding: 10 },
      { symbol: "log τ", view: [-4.5, 1.7], limits: [-12, 2] },
    ],
    start: [1, 0.4],
    tuning: { windowWidth: 2.5, stepSize: 0.2, leapfrogSteps: 15 },
    regions: {},
    logDensity: ([theta, logTau]) => -(theta ** 2 * Math.exp(-2 * logTau) + Math.exp(2 * logTau)) / 2,
    gradient([theta, logTau]) {
      const precision = Math.exp(-2 * logTau);
      return [-theta * precision, theta ** 2 * precision - 1 / precision];
    },
  };
}

const POSTERIORS = {
  heights: heightsPosterior(JSON.parse(document.getElementById("heights").textContent)),
  peaks: peaksPosterior(),
  banana: bananaPosterior(),
  funnel: funnelPosterior(),
};
