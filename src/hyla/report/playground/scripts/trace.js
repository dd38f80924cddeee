// The trace: each parameter along the latest steps, over the grid's 95% interval.

const SHORTEST_TRACE = 100;
const LONGEST_TRACE = 1000;

class Trace {
  constructor(canvas, grid, language) {
    this.pen = new Pen(canvas);
    this.language = language;
    this.intervals = grid.axes.map((axis) => [axis.quantile(0.025), axis.quantile(0.975)]);
  }

  draw(run) {
    const { pen, language } = this;
    const span = [Math.max(0, run.steps - LONGEST_TRACE), Math.max(run.steps, SHORTEST_TRACE)];
    const rowHeight = (pen.height - 14) / 2;
    const frames = run.posterior.axes.map(({ view }, axis) => {
      const top = axis * rowHeight;
      return new Frame({ left: 42, top, right: pen.width - 1, bottom: top + rowHeight - 4 }, [span, view]);
    });
    pen.clear();
    frames.forEach((frame, axis) => this.drawRow(frame, run, axis));

    const [frame] = frames;
    for (const tick of ticksIn(span, pen.width / 90)) {
      if (frame.x(tick) < frame.right - 24) pen.text(language.number(tick), [frame.x(tick), pen.height - 7]);
    }
    if (frame.x(run.burnIn) - frame.left > 52) {
      pen.text(language.words.burnIn, [frame.left + 4, frame.top + 8], { align: "left" });
    }
  }

  drawRow(frame, run, axis) {
    const { pen } = this;
    const { left, top, right, bottom } = frame;
    const [low, high] = this.intervals[axis];
    const first = frame.ranges[0][0];
    const pixels = Array.from(run.columns[axis].subarray(first, run.steps), (value, index) =>
      frame.nearestPixel([first + index + 1, value], 0),
    );
    pen.box([left, frame.y(low)], [right, frame.y(high)], { fill: "accent", alpha: 0.14 });
    const burnInEnd = Math.max(left, frame.x(run.burnIn));
    pen.box([left, top], [burnInEnd, bottom], { fill: "muted", alpha: 0.16 });
    pen.line(pixels, { stroke: "chain" });
    pen.text(run.posterior.axes[axis].symbol, [left - 8, (top + bottom) / 2], { align: "right" });
  }
}
