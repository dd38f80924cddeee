// Which sentence a run deserves: a key of `advice` in the words, and a tone. The first that applies wins.

const ENOUGH_ESS = 200;

// Rates are too noisy to judge before these many steps.
const STEPS_BEFORE_JUDGING = { metropolis: 50, coupled: 100, hmc: 12 };

function windowFault({ acceptance }) {
  if (acceptance > 0.7) return "tooNarrow";
  if (acceptance < 0.12) return "tooWide";
  return null;
}

function trajectoryFault({ acceptance, divergences, ess, steps }, { posterior }) {
  if (divergences > 0) return posterior === "funnel" ? "divergesInNeck" : "diverges";
  if (acceptance < 0.6) return "coarseSteps";
  if (steps >= 100 && ess < 0.05 * steps && acceptance > 0.9) return "shortPaths";
  return null;
}

function faultOf(summary, settings) {
  const missesPeak = summary.weights.some((weight) => weight === 0);
  if (settings.sampler === "coupled") {
    if (summary.swapRates.some((rate) => rate < 0.1)) return "tooHot";
    return windowFault(summary) ?? (missesPeak ? "notCrossed" : null);
  }
  const ownFault = settings.sampler === "hmc" ? trajectoryFault(summary, settings) : windowFault(summary);
  return ownFault ?? (missesPeak ? "stuck" : null);
}

/** Whether the means and SDs are within Monte Carlo error of the grid's. SDs err more, with long tails. */
function agreesWithGrid(summary, grid) {
  return summary.parameters.every(({ mean, sd }, axis) => {
    const exact = grid.moments[axis];
    const error = exact.sd / Math.sqrt(Math.min(summary.ess, summary.steps));
    return Math.abs(mean - exact.mean) < 4 * error && Math.abs(sd - exact.sd) < 6 * error;
  });
}

function advise(summary, settings, grid) {
  const { sampler } = settings;
  // One divergence is already worth explaining.
  if (summary.steps < STEPS_BEFORE_JUDGING[sampler] && summary.divergences === 0) {
    return { key: sampler, tone: "plain" };
  }
  const fault = faultOf(summary, settings);
  if (fault) return { key: fault, tone: "bad" };
  const swapsCarryPeaks = sampler === "coupled" && summary.weights.length > 0;
  if (!(summary.ess >= ENOUGH_ESS)) {
    if (swapsCarryPeaks) return { key: "crossing", tone: "plain" };
    return { key: sampler === "hmc" ? "gliding" : "fewDraws", tone: "plain" };
  }
  if (!agreesWithGrid(summary, grid)) return { key: "disagrees", tone: "bad" };
  return { key: swapsCarryPeaks ? "weighsBoth" : "agrees", tone: "good" };
}
