// The lessons: settings that each show one thing. Each starts slowly and gathers speed up to `topSpeed`.

const STARTING_LAMBDA = 3;

const LESSONS = {
  goodWindow: { posterior: "heights", sampler: "metropolis", speed: 1.5, topSpeed: 300 },
  narrowWindow: { posterior: "heights", sampler: "metropolis", windowWidth: 0.4, speed: 8, topSpeed: 100 },
  wideWindow: { posterior: "heights", sampler: "metropolis", windowWidth: 20, speed: 6, topSpeed: 100 },
  onePeak: { posterior: "peaks", sampler: "metropolis", speed: 6, topSpeed: 300 },
  bothPeaks: { posterior: "peaks", sampler: "coupled", speed: 4, topSpeed: 2500 },
  trajectories: { posterior: "banana", sampler: "hmc", speed: 0.8, topSpeed: 30 },
  // Coarse steps from the top of the neck, so that the first divergence comes while it can be watched.
  divergences: {
    posterior: "funnel",
    sampler: "hmc",
    stepSize: 0.3,
    start: [0.1, -1.5],
    speed: 1,
    topSpeed: 30,
  },
};

/** The settings under which a posterior is first shown. */
function startingSettings(posterior) {
  const { start, tuning } = POSTERIORS[posterior];
  return { posterior, start, lambda: STARTING_LAMBDA, ...tuning };
}
