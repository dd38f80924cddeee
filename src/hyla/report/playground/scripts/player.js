// Time: turns the browser's frames into steps of the sampler, and the remainder into a move's progress.

const SINGLE_STEP_SECONDS = 0.9;

// Faster than this a move would flicker, so it is shown finished.
const FASTEST_ANIMATED = 12;

// A tab that was hidden resumes where it was, and does not catch up.
const LONGEST_FRAME_SECONDS = 0.1;

// A gathering player holds its first speed for a while, and then doubles it at intervals.
const SECONDS_BEFORE_GATHERING = 5;
const SECONDS_TO_DOUBLE = 2;

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

class Player {
  isPlaying = false;
  speed = 1;
  #topSpeed = 1;
  #secondsPlayed = 0;
  #progress = 1;
  #lastFrame = null;
  #isWaitingForFrame = false;

  /** `onFrame` is given the number of steps that have come due, which may be none. */
  constructor(onFrame) {
    this.onFrame = onFrame;
  }

  get progress() {
    const isAnimated = !reducedMotion.matches && (!this.isPlaying || this.speed <= FASTEST_ANIMATED);
    return isAnimated ? this.#progress : 1;
  }

  setSpeed(speed, topSpeed = speed) {
    this.speed = speed;
    this.#topSpeed = topSpeed;
    this.#secondsPlayed = 0;
  }

  /** Keeps the present speed, for a reader who has taken over from a lesson. */
  stopGathering() {
    this.#topSpeed = this.speed;
  }

  play() {
    this.isPlaying = true;
    this.#requestFrame();
  }

  pause() {
    this.isPlaying = false;
    this.finishMove();
  }

  finishMove() {
    this.#progress = 1;
  }

  /** Shows the latest move from its beginning, while paused. */
  animateMove() {
    this.#progress = 0;
    this.#requestFrame();
  }

  #requestFrame() {
    if (this.#isWaitingForFrame) return;
    this.#isWaitingForFrame = true;
    requestAnimationFrame((now) => this.#frame(now));
  }

  #frame(now) {
    const seconds = Math.min((now - (this.#lastFrame ?? now)) / 1000, LONGEST_FRAME_SECONDS);
    this.#isWaitingForFrame = false;
    let due = 0;
    if (this.isPlaying) {
      this.#gatherSpeed(seconds);
      this.#progress += seconds * this.speed;
      due = Math.floor(this.#progress);
      this.#progress -= due;
    } else {
      this.#progress = Math.min(1, this.#progress + seconds / SINGLE_STEP_SECONDS);
    }
    this.onFrame(due);
    const isMoving = this.isPlaying || this.progress < 1;
    this.#lastFrame = isMoving ? now : null;
    if (isMoving) this.#requestFrame();
  }

  #gatherSpeed(seconds) {
    this.#secondsPlayed += seconds;
    if (this.#secondsPlayed < SECONDS_BEFORE_GATHERING) return;
    this.speed = Math.min(this.#topSpeed, this.speed * 2 ** (seconds / SECONDS_TO_DOUBLE));
  }
}
