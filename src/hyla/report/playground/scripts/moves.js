// A sampler at work on the surface. `progress`, from 0 to 1, is how much of its latest move has been shown.
// A chain or a rejected proposal that is out of sight is drawn on the edge.

const DRAWS_SHOWN = 1500;
const DIVERGENCES_SHOWN = 300;
const PATHS_SHOWN = 5;
const HOT_TRAIL_LENGTH = 12;

/** How far along, from 0 to 1, is the part of a move that lasts from `start` to `end`. */
function phase(progress, start, end) {
  const share = clamp((progress - start) / (end - start), 0, 1);
  return share * share * (3 - 2 * share);
}

/** Calls `draw` on each item, with an opacity that fades towards the oldest. */
function fading(items, draw) {
  items.forEach((item, index) => draw(item, (index + 1) / items.length));
}

class MovePainter {
  constructor(pen, frame, run, progress) {
    Object.assign(this, { pen, frame, run, progress });
    this.move = run.recentMoves.at(-1);
    this.past = run.recentMoves.slice(0, -1);
  }

  draw() {
    const { pen, frame, run, move } = this;
    const { sampler, start } = run.settings;
    pen.within(frame, () => {
      this.drawCloud();
      if (sampler !== "hmc") this.drawWindow();
      if (!move) return;
      if (sampler === "hmc") this.drawTrajectories();
      else this.drawProposals();
      if (sampler === "coupled") this.drawHotTrails();
    });
    if (!move) this.drawChain(start, 0);
    else if (sampler === "hmc") this.drawChain(this.puckPosition(), 0);
    else if (sampler === "coupled") this.drawCoupledChains();
    else this.drawChain(this.walkerPosition(move), 0);
  }

  pixels(points) {
    return points.map((point) => this.frame.pixel(point));
  }

  drawChain(point, index) {
    const radius = index === 0 ? 7 : 5.5;
    const pixel = this.frame.nearestPixel(point);
    const alpha = this.frame.contains(point) ? 1 : 0.4;
    this.pen.dot(pixel, radius, { fill: CHAIN_COLOURS[index], stroke: "card", width: 2, alpha });
  }

  drawCloud() {
    const { pen, frame, run } = this;
    const [xs, ys] = run.columns;
    const end = this.progress < 1 ? run.steps - 1 : run.steps;
    // Few draws are each worth seeing; many should not hide the contours.
    const crowding = Math.min(1, end / 600);
    const radius = (2.6 - crowding) * (pen.width > ROOMY_WIDTH ? 1 : 0.75);
    const style = { fill: "chain", alpha: 0.6 - 0.3 * crowding };
    for (let step = Math.max(0, end - DRAWS_SHOWN); step < end; step++) {
      pen.dot([frame.x(xs[step]), frame.y(ys[step])], radius, style);
    }
  }

  drawWindow() {
    const { start, windowWidth } = this.run.settings;
    const centre = this.move?.from ?? start;
    const corners = this.pixels([-0.5, 0.5].map((side) => centre.map((value) => value + side * windowWidth)));
    this.pen.box(...corners, { fill: "chain", alpha: 0.05 });
    this.pen.box(...corners, { stroke: "chain", alpha: 0.7, dash: [4, 3] });
  }

  /** A proposal reaches out, is judged, and then the chain follows it or stays. */
  drawProposals() {
    const { pen, frame, move, progress } = this;
    fading(this.past, ({ from, proposal, accepted }, alpha) => {
      const style = { stroke: accepted ? "chain" : "alarm", alpha: 0.8 * alpha, width: 1.4 };
      if (accepted) pen.line(this.pixels([from, proposal]), style);
      else pen.cross(frame.nearestPixel(proposal), 3, style);
    });
    const [from, proposal] = [move.from, move.proposal].map((point) => frame.nearestPixel(point));
    const reach = [from, between(from, proposal, phase(progress, 0, 0.3))];
    if (progress < 0.45) {
      pen.line(reach, { stroke: "ink", dash: [3, 3] });
      pen.dot(reach[1], 5, { fill: "card", stroke: "ink", width: 1.5 });
    } else if (move.accepted) {
      pen.line(reach, { stroke: "chain", width: 2 });
    } else {
      pen.line(reach, { stroke: "alarm", dash: [3, 3] });
      pen.cross(reach[1], 5.5, { stroke: "alarm", width: 2.5 });
    }
  }

  walkerPosition({ from, proposal, accepted }) {
    return accepted ? between(from, proposal, phase(this.progress, 0.45, 0.7)) : from;
  }

  drawHotTrails() {
    fading(this.past.slice(-HOT_TRAIL_LENGTH), ({ hotMoves }, alpha) => {
      hotMoves.forEach(({ from, draw }, index) => {
        const style = { stroke: CHAIN_COLOURS[index + 1], alpha: 0.8 * alpha, width: 1.3 };
        this.pen.line(this.pixels([from, draw]), style);
      });
    });
  }

  drawCoupledChains() {
    const { pair, accepted } = this.move.swap;
    const points = [this.move, ...this.move.hotMoves].map((move) => this.walkerPosition(move));
    const swapped = accepted ? phase(this.progress, 0.7, 1) : 0;
    if (swapped > 0) {
      const [cooler, hotter] = points.slice(pair, pair + 2);
      const link = [cooler, hotter].map((point) => this.frame.nearestPixel(point));
      this.pen.line(link, { stroke: "ink", alpha: 0.15, width: 6 });
      points.splice(pair, 2, between(cooler, hotter, swapped), between(hotter, cooler, swapped));
    }
    for (let index = CHAIN_COUNT - 1; index >= 0; index--) this.drawChain(points[index], index);
  }

  /** The latest path, as far as the puck has come. */
  get pathSoFar() {
    const { path } = this.move;
    const reached = Math.min(this.progress / 0.8, 1) * (path.length - 1);
    const passed = path.slice(0, Math.floor(reached) + 1);
    return reached % 1 ? [...passed, between(passed.at(-1), path[passed.length], reached % 1)] : passed;
  }

  puckPosition() {
    return this.progress < 0.8 ? this.pathSoFar.at(-1) : this.move.draw;
  }

  drawTrajectories() {
    const { pen, frame, move } = this;
    const isJudged = this.progress >= 0.8;
    const rejection = { stroke: "alarm", width: 2 };
    const drawOutcome = ({ proposal, accepted, divergence }, alpha) => {
      if (!accepted && !divergence) pen.cross(frame.nearestPixel(proposal), 5, { ...rejection, alpha });
    };
    fading(this.past.slice(-PATHS_SHOWN), (earlier, alpha) => {
      const stroke = earlier.divergence ? "alarm" : "ink";
      pen.line(this.pixels(earlier.path), { stroke, alpha: 0.35 * alpha, width: 1.2 });
      drawOutcome(earlier, 0.7 * alpha);
    });

    const divergences = this.run.divergences.slice(-DIVERGENCES_SHOWN);
    if (move.divergence && !isJudged) divergences.pop();
    for (const pixel of this.pixels(divergences)) {
      pen.diamond(pixel, 5, { fill: "alarm", stroke: "card", width: 0.8 });
    }

    const colour = isJudged && move.divergence ? "alarm" : "ink";
    const path = this.pixels(this.pathSoFar);
    pen.line(path, { stroke: colour, alpha: 0.8, width: 1.5 });
    for (const pixel of path) pen.dot(pixel, 2.2, { fill: colour });
    pen.dot(path[0], 4.5, { fill: "card", stroke: colour, width: 1.5 });
    if (isJudged) drawOutcome(move, 1);
  }
}
