// A marginal along one side of the surface: the grid's curve, and the histogram of the draws under it.

const CURVE_POINTS = 4 * HISTOGRAM_BINS;

// The curve's top is this share of the room, so that a histogram can be seen to overshoot it.
const CURVE_HEIGHT = 0.72;

class Marginal {
  /** Axis 0 stands on the top of the frame and axis 1 on its right, each `room` pixels deep. */
  constructor(frame, axis, room, gridAxis) {
    Object.assign(this, { frame, axis, room });
    const [low, high] = frame.ranges[axis];
    this.low = low;
    this.binWidth = (high - low) / HISTOGRAM_BINS;
    // The mass of a bin centred on each value, which is exactly what the histogram tends to.
    this.curve = Array.from({ length: CURVE_POINTS + 1 }, (_, index) => {
      const value = low + (index * (high - low)) / CURVE_POINTS;
      return [value, gridAxis.massBetween(value - this.binWidth / 2, value + this.binWidth / 2)];
    });
    this.fullShare = Math.max(...this.curve.map(([, share]) => share)) / CURVE_HEIGHT;
  }

  draw(pen, shares) {
    // Bars taller than the room shrink the whole figure, since cutting them off would hide the excess.
    const fullShare = Math.max(this.fullShare, Math.min(Math.max(...shares), 3 * this.fullShare));
    const { frame, room } = this;
    const pixel = (value, share) => {
      const depth = 4 + Math.min(share / fullShare, 1) * (room - 5);
      return this.axis === 0 ? [frame.x(value), frame.top - depth] : [frame.right + depth, frame.y(value)];
    };
    shares.forEach((share, bin) => {
      const [start, end] = [bin + 0.06, bin + 0.94].map((edge) => this.low + edge * this.binWidth);
      pen.box(pixel(start, 0), pixel(end, share), { fill: "chain", alpha: 0.55 });
    });
    pen.line(this.curve.map(([value, share]) => pixel(value, share)), { stroke: "accent", width: 2 });
  }
}
