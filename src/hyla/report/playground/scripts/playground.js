// The state of the page, and everything that a reader can do to it.

const SKIPPED_STEPS = 1000;

// With reduced motion a lesson is a still picture, of a run long enough to make its point.
const STILL_LESSON_SECONDS = 20;

// While playing, numbers and advice change no faster than they can be read.
const MILLISECONDS_PER_SUMMARY = 150;
const MILLISECONDS_PER_ADVICE = 2500;

class Playground {
  settings = { seed: 1 };
  lesson = null;
  language = new Language(preferredLanguage(navigator.languages));
  player = new Player((due) => this.#onFrame(due));

  /** Called whenever the controls may have fallen behind the state. */
  onChange = () => {};

  #grids = new Map();
  #summarisedAt = 0;
  #advisedAt = 0;

  get grid() {
    const name = this.settings.posterior;
    if (!this.#grids.has(name)) this.#grids.set(name, new Grid(POSTERIORS[name]));
    return this.#grids.get(name);
  }

  loadLesson(name) {
    const { speed, topSpeed, ...settings } = LESSONS[name];
    this.lesson = name;
    this.player.setSpeed(speed, reducedMotion.matches ? speed : topSpeed);
    if (reducedMotion.matches) this.player.pause();
    else this.player.play();
    this.#restart({ ...startingSettings(settings.posterior), ...settings });
  }

  showLesson(name) {
    this.loadLesson(name);
    if (reducedMotion.matches) this.skip(STILL_LESSON_SECONDS * LESSONS[name].topSpeed);
  }

  choosePosterior(posterior) {
    this.#leaveLesson(startingSettings(posterior));
  }

  /** Starts a new run where the chain stands, so that every number belongs to the settings on show. */
  tune(changes) {
    const isInSight = this.stage.frame.contains(this.run.position);
    this.#leaveLesson({ ...changes, start: isInSight ? this.run.position : this.settings.start });
  }

  startAt(point) {
    const { ranges } = this.stage.frame;
    this.#restart({ start: point.map((value, axis) => clamp(value, ...ranges[axis])) });
  }

  reset(seed = this.settings.seed) {
    this.#restart({ seed, start: this.run.posterior.start });
  }

  setSpeed(speed) {
    this.player.setSpeed(speed);
    this.onChange();
  }

  togglePlay() {
    if (this.player.isPlaying) this.player.pause();
    else this.player.play();
    if (this.run.isFull) this.reset();
    this.#refresh();
  }

  step() {
    this.player.pause();
    this.run.advance(1);
    this.player.animateMove();
    this.#refresh();
  }

  skip(steps = SKIPPED_STEPS) {
    this.run.advance(steps);
    this.player.finishMove();
    this.#refresh();
  }

  switchLanguage() {
    this.language = this.language.other;
    showWords(this.language);
    this.layOut();
  }

  /** Rebuilds the figures, for a new size, colour scheme, language or scene. */
  layOut() {
    // The text goes first, because the trace takes the height that it leaves.
    showChoices(this.settings, this.language);
    this.#summarise();
    this.stage = new Stage(byId("stage"), this.settings, this.grid, this.language);
    this.trace = new Trace(byId("trace"), this.grid, this.language);
    this.#refresh();
  }

  #leaveLesson(changes) {
    this.lesson = null;
    this.player.stopGathering();
    this.#restart(changes);
  }

  #restart(changes) {
    const isNewScene = ["posterior", "sampler", "lambda"].some((name) => name in changes);
    Object.assign(this.settings, changes);
    this.run = new Run(this.settings);
    this.player.finishMove();
    if (isNewScene) this.layOut();
    else this.#refresh();
  }

  #onFrame(due) {
    this.run.advance(due);
    if (this.run.isFull) {
      this.player.pause();
      this.#refresh();
      return;
    }
    const now = performance.now();
    if (this.summary.steps !== this.run.steps && now - this.#summarisedAt > MILLISECONDS_PER_SUMMARY) {
      this.#summarise();
      if (now - this.#advisedAt > MILLISECONDS_PER_ADVICE) this.#advise();
    }
    this.stage.draw(this.run, this.summary, this.player.progress);
    if (due > 0) this.trace.draw(this.run);
  }

  #refresh() {
    this.#summarise();
    this.#advise();
    this.stage.draw(this.run, this.summary, this.player.progress);
    this.trace.draw(this.run);
  }

  #summarise() {
    this.summary = summarise(this.run);
    this.#summarisedAt = performance.now();
    showNumbers(this.run, this.summary, this.grid, this.language);
    this.onChange();
  }

  #advise() {
    this.#advisedAt = performance.now();
    showAdvice(advise(this.summary, this.settings, this.grid), this.language);
  }
}
