// The grid's surface: shading, contours and axes.

const CONTOUR_PROBABILITIES = [0.5, 0.8, 0.95, 0.99];
const CHAIN_COLOURS = ["chain", "warm", "hot", "hottest"];

// A round normal hill has 95% of its mass within this drop in log density from its top.
const ROAMING_DROP = 3;

function drawShading(pen, frame, posterior, grid) {
  // Half the resolution is enough for something so smooth.
  const [width, height] = [frame.right - frame.left, frame.bottom - frame.top];
  const [columns, rows] = [width, height].map((length) => Math.max(1, Math.ceil(length / 2)));
  const image = new ImageData(columns, rows);
  const inImage = new Frame({ left: 0, top: 0, right: columns, bottom: rows }, frame.ranges);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const drop = posterior.logDensity(inImage.point([column + 0.5, row + 0.5])) - grid.highest;
      // The square root of the density keeps the tails in sight.
      image.data[4 * (row * columns + column) + 3] = 105 * Math.exp(drop / 2);
    }
  }
  const stencil = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  const context = stencil.getContext("2d");
  context.putImageData(image, 0, 0);
  Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: pen.colour("accent") });
  context.fillRect(0, 0, columns, rows);
  pen.context.drawImage(stencil, frame.left, frame.top, width, height);
}

function drawContour(pen, frame, segments, style) {
  const inPixels = segments.map((segment) => segment.map((point) => frame.pixel(point)));
  pen.within(frame, () => pen.lines(inPixels, style));
}

function drawAxes(pen, frame, names, language) {
  const { left, top, right, bottom } = frame;
  for (const tick of ticksIn(frame.ranges[0], (right - left) / 55)) {
    pen.line([[frame.x(tick), top], [frame.x(tick), bottom]], { stroke: "rule", alpha: 0.5 });
    pen.text(language.number(tick), [frame.x(tick), bottom + 12]);
  }
  for (const tick of ticksIn(frame.ranges[1], Math.min((bottom - top) / 35, 10))) {
    pen.line([[left, frame.y(tick)], [right, frame.y(tick)]], { stroke: "rule", alpha: 0.5 });
    pen.text(language.number(tick), [left - 6, frame.y(tick)], { align: "right" });
  }
  pen.box([left, top], [right, bottom], { stroke: "rule" });
  pen.text(names[0], [(left + right) / 2, bottom + 28]);
  pen.text(names[1], [8, (top + bottom) / 2], { upright: true });
}

function drawSurface(pen, frame, posterior, grid) {
  drawShading(pen, frame, posterior, grid);
  CONTOUR_PROBABILITIES.forEach((probability, index) => {
    const style = { stroke: "accent", alpha: 0.9 - 0.18 * index, width: 1.2 };
    drawContour(pen, frame, grid.contour(grid.levelHolding(probability)), style);
  });
}

/** How far each hot chain roams. Once an outline takes in both peaks, that chain can walk between them. */
function drawHotRanges(pen, frame, grid, lambda) {
  heatsOf(lambda).forEach((heat, index) => {
    if (index === 0) return;
    const outline = grid.contour(grid.highest - ROAMING_DROP / heat);
    drawContour(pen, frame, outline, { stroke: CHAIN_COLOURS[index], alpha: 0.7, width: 1.2 });
  });
}
