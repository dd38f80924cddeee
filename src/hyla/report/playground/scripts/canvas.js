// Drawing in CSS pixels, sharp at any density, in the style sheet's colours.

// A narrower figure gets smaller dots and fewer words.
const ROOMY_WIDTH = 500;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const between = (from, to, share) => from.map((value, axis) => value + share * (to[axis] - value));

/** A canvas and the few marks that the figures are made of. A colour is the name of a CSS variable. */
class Pen {
  #colours = new Map();

  constructor(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
    Object.assign(this, { canvas, width, height });
    canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
    this.context = canvas.getContext("2d");
    this.context.scale(canvas.width / width, canvas.height / height);
    this.context.lineJoin = "round";
    this.context.font = "12px system-ui, sans-serif";
  }

  get fitsCanvas() {
    return this.canvas.clientWidth === this.width && this.canvas.clientHeight === this.height;
  }

  colour(name) {
    if (!this.#colours.has(name)) {
      this.#colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
    }
    return this.#colours.get(name);
  }

  clear() {
    this.context.clearRect(0, 0, this.width, this.height);
  }

  /** Fills and strokes the path that `trace` lays on the context. */
  paint(trace, { fill, stroke, alpha = 1, width = 1, dash = [] }) {
    const context = this.context;
    context.globalAlpha = alpha;
    context.beginPath();
    trace(context);
    if (fill) {
      context.fillStyle = this.colour(fill);
      context.fill();
    }
    if (stroke) {
      context.strokeStyle = this.colour(stroke);
      context.lineWidth = width;
      context.setLineDash(dash);
      context.stroke();
    }
    context.globalAlpha = 1;
  }

  lines(polylines, style) {
    this.paint((context) => {
      for (const points of polylines) {
        points.forEach(([x, y], index) => (index ? context.lineTo(x, y) : context.moveTo(x, y)));
      }
    }, style);
  }

  line(points, style) {
    this.lines([points], style);
  }

  box([x, y], [farX, farY], style) {
    this.paint((context) => context.rect(x, y, farX - x, farY - y), style);
  }

  dot([x, y], radius, style) {
    this.paint((context) => context.arc(x, y, radius, 0, 2 * Math.PI), style);
  }

  cross([x, y], arm, style) {
    this.lines([[[x - arm, y - arm], [x + arm, y + arm]], [[x - arm, y + arm], [x + arm, y - arm]]], style);
  }

  diamond([x, y], arm, style) {
    this.line([[x - arm, y], [x, y - arm], [x + arm, y], [x, y + arm], [x - arm, y]], style);
  }

  text(words, [x, y], { align = "center", upright = false } = {}) {
    const context = this.context;
    context.save();
    context.translate(x, y);
    if (upright) context.rotate(-Math.PI / 2);
    Object.assign(context, { fillStyle: this.colour("muted"), textAlign: align, textBaseline: "middle" });
    context.fillText(words, 0, 0);
    context.restore();
  }

  within({ left, top, right, bottom }, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(left, top, right - left, bottom - top);
    this.context.clip();
    draw();
    this.context.restore();
  }
}

/** A rectangle of a canvas, and the range of values along each of its sides. */
class Frame {
  constructor({ left, top, right, bottom }, ranges) {
    Object.assign(this, { left, top, right, bottom, ranges });
  }

  x(value) {
    const [low, high] = this.ranges[0];
    return this.left + ((value - low) / (high - low)) * (this.right - this.left);
  }

  y(value) {
    const [low, high] = this.ranges[1];
    return this.bottom - ((value - low) / (high - low)) * (this.bottom - this.top);
  }

  pixel([x, y]) {
    return [this.x(x), this.y(y)];
  }

  /** The pixel of a point or, if that is out of sight, the nearest one at which a mark would be seen. */
  nearestPixel([x, y], margin = 6) {
    return [
      clamp(this.x(x), this.left + margin, this.right - margin),
      clamp(this.y(y), this.top + margin, this.bottom - margin),
    ];
  }

  point([x, y]) {
    const shares = [(x - this.left) / (this.right - this.left), (this.bottom - y) / (this.bottom - this.top)];
    return this.ranges.map(([low, high], axis) => low + shares[axis] * (high - low));
  }

  contains(point) {
    return this.ranges.every(([low, high], axis) => point[axis] >= low && point[axis] <= high);
  }
}

/** At most about `most` round values in a range. */
function ticksIn([low, high], most) {
  const rough = (high - low) / Math.max(most, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, index) => (first + index) * gap);
}
