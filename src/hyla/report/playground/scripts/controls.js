// Buttons, sliders, keys and clicks, joined to the playground.

/** Round values from `low` to `high`, about evenly spaced on a logarithmic scale. */
function roundStops(low, high) {
  const inEachDecade = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  return [-2, -1, 0, 1, 2, 3]
    .flatMap((exponent) => inEachDecade.map((digits) => Number(`${digits}e${exponent}`)))
    .filter((stop) => stop >= low && stop <= high);
}

const SLIDER_STOPS = {
  windowWidth: roundStops(0.05, 60),
  lambda: roundStops(0.05, 40),
  stepSize: roundStops(0.01, 3),
  leapfrogSteps: roundStops(1, 100).filter(Number.isInteger),
  speed: roundStops(0.3, 3000),
};

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const ARROW_PRESSES_ACROSS = 20;

function connectLessons(playground) {
  for (const name of Object.keys(LESSONS)) {
    const button = element("button", { type: "button", value: name });
    button.dataset.word = `lessons.${name}`;
    button.addEventListener("click", () => playground.showLesson(name));
    byId("lessons").append(button);
  }
}

function connectSliders(playground) {
  for (const [name, stops] of Object.entries(SLIDER_STOPS)) {
    const slider = Object.assign(byId(name), { min: 0, max: stops.length - 1 });
    slider.addEventListener("input", () => {
      const value = stops[slider.valueAsNumber];
      if (name === "speed") playground.setSpeed(value);
      else playground.tune({ [name]: value });
    });
  }
}

function connectStage(playground) {
  byId("stage").addEventListener("click", ({ offsetX, offsetY }) => {
    const { frame } = playground.stage;
    const point = frame.point([offsetX, offsetY]);
    if (frame.contains(point)) playground.startAt(point);
  });
  byId("stage").addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === " ") {
      playground.togglePlay();
    } else if (event.key in ARROWS) {
      const strides = playground.stage.frame.ranges.map(([low, high]) => (high - low) / ARROW_PRESSES_ACROSS);
      const { start } = playground.settings;
      playground.startAt(start.map((value, axis) => value + ARROWS[event.key][axis] * strides[axis]));
    } else {
      return;
    }
    event.preventDefault();
  });
}

function showControls({ settings, lesson, player, language }) {
  setText("play", player.isPlaying ? language.words.pause : language.words.play);
  for (const button of byId("lessons").children) button.setAttribute("aria-pressed", button.value === lesson);
  for (const radio of document.querySelectorAll("[type=radio]")) {
    radio.checked = settings[radio.name] === radio.value;
  }
  for (const [name, stops] of Object.entries(SLIDER_STOPS)) {
    const value = name === "speed" ? player.speed : settings[name];
    const index = stops.findLastIndex((stop) => stop <= value);
    byId(name).value = index;
    byId(name).setAttribute("aria-valuetext", language.number(stops[index]));
    setText(`${name}-value`, language.number(stops[index]));
  }
}

function connectControls(playground) {
  const on = (id, type, act) => byId(id).addEventListener(type, ({ target }) => act(target));
  on("play", "click", () => playground.togglePlay());
  on("step", "click", () => playground.step());
  on("skip", "click", () => playground.skip());
  on("reset", "click", () => playground.reset());
  on("language", "click", () => playground.switchLanguage());
  on("posterior", "change", (radio) => playground.choosePosterior(radio.value));
  on("sampler", "change", (radio) => playground.tune({ sampler: radio.value }));
  on("seed", "change", (field) => {
    if (field.checkValidity()) playground.reset(field.valueAsNumber);
    field.value = playground.settings.seed;
  });
  byId("seed").value = playground.settings.seed;
  connectLessons(playground);
  connectSliders(playground);
  connectStage(playground);
  playground.onChange = () => showControls(playground);
}
