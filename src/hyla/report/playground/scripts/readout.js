// The page's text: its words, its numbers and its advice.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a screen reader does not repeat it and a selection survives. */
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showWords(language) {
  document.documentElement.lang = language.tag;
  document.title = `${language.words.title} · Hyla`;
  byId("language").lang = language.other.tag;
  for (const node of document.querySelectorAll("[data-word]")) {
    node.textContent = language.lookUp(node.dataset.word);
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", language.lookUp(node.dataset.label));
  }
}

/** Tells the story of the chosen posterior and sampler, and hides what belongs to the other samplers. */
function showChoices(settings, { words }) {
  for (const kind of ["posterior", "sampler"]) {
    const { name, story } = words[`${kind}s`][settings[kind]];
    setText(`${kind}-name`, name);
    setText(`${kind}-story`, story);
  }
  for (const node of document.querySelectorAll("[data-samplers]")) {
    node.hidden = !node.dataset.samplers.split(" ").includes(settings.sampler);
  }
}

function showLadder(lambda, swapRates, language) {
  const rungs = heatsOf(lambda).flatMap((heat, index) => [
    element("li", { className: "heat" }, language.number(heat, 2)),
    element("li", { className: "swap" }, language.percent(swapRates[index])),
  ]);
  byId("ladder").replaceChildren(...rungs.slice(0, -1));
}

function showEstimates(posterior, summary, grid, language) {
  const { words } = language;
  const row = (name, ...cells) =>
    element("tr", {}, element("th", { scope: "row" }, name), ...cells.map((cell) => element("td", {}, cell)));
  const moments = posterior.axes.flatMap(({ symbol }, axis) => {
    const sources = [summary.parameters[axis], grid.moments[axis]];
    return [
      row(`${words.meanOf} ${symbol}`, ...sources.map(({ mean }) => language.number(mean, 2))),
      row(`${words.sdOf} ${symbol}`, ...sources.map(({ sd }) => language.number(sd, 2))),
    ];
  });
  const weights = Object.keys(posterior.regions).map((region, index) =>
    row(words.regions[region], ...[summary, grid].map((source) => language.percent(source.weights[index]))),
  );
  byId("estimates").replaceChildren(...weights, ...moments);
}

function showNumbers(run, summary, grid, language) {
  setText("steps", language.number(summary.steps));
  setText("acceptance", language.percent(summary.acceptance));
  setText("ess", language.number(summary.ess, 0));
  setText("divergences", language.number(summary.divergences));
  showLadder(run.settings.lambda, summary.swapRates, language);
  showEstimates(run.posterior, summary, grid, language);
}

function showAdvice({ key, tone }, language) {
  setText("advice", language.words.advice[key]);
  byId("advice").dataset.tone = tone;
}
