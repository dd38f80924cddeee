// Draws the charts that chart.py describes, as SVG.

const SERIES = Number(getComputedStyle(document.documentElement).getPropertyValue("--series"));
const LETTER = 6.6; // about the width of one in a tick's label
const LONGEST_LABEL = 24;

function colourOf(number) {
  if (number < 0) return "var(--grey)";
  return number < SERIES ? `var(--series-${number})` : `hsl(${number * 222.5} 55% 50%)`;
}

function roundTicks([low, high], count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find(factor => factor * power * count >= 0.999 * (high - low));
  const largest = Math.max(-low, high);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const written = value => {
    if (largest >= 1e10 || decimals > 7) return value ? Number(value.toPrecision(12)).toExponential() : "0";
    if (step >= 1e5) return value ? `${Number((value / 1e6).toFixed(1))}M` : "0";
    return value.toLocaleString("en", {minimumFractionDigits: decimals, useGrouping: largest >= 1e4});
  };
  const first = Math.ceil(low / step);
  const places = Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => (first + i) * step + 0);
  return places.map(place => [place, written(place).replace("-", "−")]);
}

const shortened = text => text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
const widest = ticks => LETTER * Math.max(0, ...ticks.map(([, text]) => shortened(text).length));
const linear = ([low, high], from, to) => value => from + (to - from) * (value - low) / (high - low);

// Through the points, with a break at each NaN.
function through(xs, ys) {
  let command = "M";
  return xs.map((x, i) => {
    const isKnown = !Number.isNaN(x + ys[i]);
    const step = isKnown ? `${command}${x.toFixed(1)} ${ys[i].toFixed(1)}` : "";
    command = isKnown ? "L" : "M";
    return step;
  }).join("");
}

function drawMark(mark, across, up) {
  const colour = colourOf(mark.colour);
  const xs = unpacked(mark.x).map(across), ys = unpacked(mark.y).map(up);
  const given = unpacked(mark.base ?? [0]).map(up), bases = xs.map((_, i) => given[i] ?? given[0]);
  const each = piece => ys.map((y, i) => Number.isNaN(xs[i] + y) ? "" : piece(xs[i], y, i)).join("");
  const stroke = (d, width, more = "") =>
    svg("path", {d, style: `fill:none; stroke:${colour}; stroke-width:${width}; stroke-linejoin:round; ${more}`});
  const fill = (d, opacity, more = "") => svg("path", {d, style: `fill:${colour}; fill-opacity:${opacity}; ${more}`});
  switch (mark.kind) {
    case "line": return stroke(through(xs, ys), 1.7);
    case "beam": return stroke(through(xs, ys), 3);
    case "thread": return stroke(through(xs, ys), 0.7, "opacity:.7");
    case "rule": return stroke(through(xs, ys), mark.colour < 0 ? 1 : 1.7, "stroke-dasharray:4 3");
    case "stems": return stroke(each((x, y, i) => `M${x} ${bases[i]}V${y}`), 3);
    case "span": return fill(`M${xs[0]} 0H${xs[1]}v9999H${xs[0]}z`, 0.16);
    case "shape": return fill(through(xs, ys), 0.2, `stroke:${colour}; stroke-width:.7`);
    case "bars": return fill(each((x, y, i) => `M${x} ${bases[i]}V${y}H${xs[i + 1]}V${bases[i]}z`), 0.75);
    case "area": return fill(through([...xs, ...[...xs].reverse()], [...ys, ...bases.reverse()]), 0.25);
  }
  const isCloud = xs.length > 200 || (mark.kind === "dots" && xs.length > 20);
  const dots = ys.flatMap((y, i) => Number.isNaN(xs[i] + y) ? [] : svg(
    "circle", {cx: xs[i].toFixed(1), cy: y.toFixed(1), r: isCloud || mark.kind === "dots" ? 2 : 3.4},
    mark.names?.[i] ? svg("title", {}, mark.names[i]) : []));
  return svg("g", {style: `fill:${colour}; fill-opacity:${isCloud ? 0.4 : 0.8}`}, dots);
}

function drawMargins([above, beside], across, up, box) {
  const outline = (mark, along, edge, outwards) => {
    const places = unpacked(mark.x).map(along), heights = unpacked(mark.y), peak = Math.max(...heights);
    return [[places[0], ...places, places.at(-1)], [0, ...heights, 0].map(h => edge + outwards * h / peak)];
  };
  const within = (scale, low, high) => value => Math.min(Math.max(scale(value), low), high);
  const top = outline(above, within(across, box.left, box.right), box.top - 2, 4 - box.top);
  const side = outline(beside, within(up, box.top, box.bottom), box.right + 2, box.top - 4).reverse();
  return [top, side].map(ring => svg("path", {d: through(...ring), style: `fill:${colourOf(0)}; opacity:.4`}));
}

function drawChart(chart, width) {
  const {x, y} = chart, margin = chart.margins.length ? 44 : 0;
  const inner = Math.round(Math.min(chart.aspect * width, chart.margins.length ? 440 : 300)) - 30;
  const yTicks = y.ticks ?? roundTicks(y.limits, Math.max(3, inner / 34));
  const left = 8 + (y.label ? 16 : 0) + widest(yTicks), right = width - (margin || 8);
  const room = Math.max(42, widest(roundTicks(x.limits, 4)) + 14);
  const xTicks = x.ticks ?? roundTicks(x.limits, Math.max(2.5, Math.min(8, (right - left) / room)));
  const isSlanted = Boolean(x.ticks) && xTicks.length * (widest(xTicks) + 4) > right - left;
  const box = {left, right, top: margin || 6, bottom: (margin || 6) + inner};
  const below = xTicks.length ? (isSlanted ? 16 + 0.6 * widest(xTicks) : 19) : 4;
  const height = box.bottom + below + (x.label ? 16 : 0);
  const across = linear(x.limits, left, right), up = linear(y.limits, box.bottom, box.top);
  const text = (words, atX, atY, anchor, turn = 0) =>
    svg("text", {"text-anchor": anchor, transform: `translate(${atX} ${atY}) rotate(${turn})`}, words);
  const rule = (d, colour) => svg("path", {d, style: `stroke:var(--${colour})`, "shape-rendering": "crispEdges"});
  const xLabel = ([place, words]) => {
    const half = LETTER * shortened(words).length / 2, centre = Math.min(Math.max(across(place), half), width - half);
    return isSlanted ? text(shortened(words), across(place) + 3, box.bottom + 13, "end", -35)
                     : text(shortened(words), centre, box.bottom + 15, "middle");
  };
  const frame = {x: left, y: box.top, width: right - left, height: inner};
  return svg("svg", {width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": chart.title || "Chart"},
    yTicks.flatMap(([place, words]) => [rule(`M${left} ${up(place)}H${right}`, "rule"), text(words, left - 5, up(place) + 4, "end")]),
    xTicks.flatMap(tick => [rule(`M${across(tick[0])} ${box.bottom}v4`, "grey"), xLabel(tick)]),
    svg("svg", {...frame, viewBox: Object.values(frame).join(" ")}, chart.marks.map(mark => drawMark(mark, across, up))),
    rule(`M${left} ${box.bottom}H${right}`, "grey"),
    margin ? drawMargins(chart.margins, across, up, box) : [],
    text(x.label, (left + right) / 2, height - 4, "middle"),
    text(y.label, 11, (box.top + box.bottom) / 2, "middle", -90));
}

function figure(chart, className = "card") {
  const plot = html("div", {class: "plot"});
  onWidth(plot, width => plot.replaceChildren(drawChart(chart, width)));
  const keys = chart.marks.filter(mark => mark.label).map(
    mark => html("span", {}, html("i", {style: `background:${colourOf(mark.colour)}`}), mark.label));
  const caption = html("figcaption", {}, html("strong", {}, chart.title), html("span", {}, chart.note));
  return html("figure", {class: className}, caption, plot, html("div", {class: "legend"}, keys));
}
