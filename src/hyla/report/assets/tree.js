// The tree viewer: a choice of summary trees, a search, each branch's lengths, and export.

const EDGE = 14, NAME_LETTER = 7.2, NARROWEST_TREE = 340;

// Plain attributes carry the style, so that the exported file looks the same in any editor.
function drawTree({taxa, strong}, tree, width, isToScale) {
  const {parents, down, support} = tree, depths = isToScale ? unpacked(tree.across) : levelsOf(parents);
  const row = Math.min(Math.max(420 / taxa.length, 15), 30);
  const names = NAME_LETTER * Math.max(...taxa.map(taxon => taxon.length)) + 10;
  const span = Math.max(width - names - 2 * EDGE - 20, NARROWEST_TREE), intervals = isToScale ? tree.intervals : {};
  const scale = span / (Math.max(...depths, ...Object.values(intervals).flat()) || 1);
  const at = depth => (EDGE + 20 + scale * depth).toFixed(1), x = node => at(depths[node]);
  const y = node => (EDGE + row * down[node]).toFixed(1), hasAxis = isToScale && tree.ticks.length > 0;
  const nodes = [...parents.keys()].filter(node => parents[node] >= 0), foot = EDGE + row * (taxa.length + 0.5);
  const elbows = nodes.map(node => `M${x(parents[node])} ${y(parents[node])}V${y(node)}H${x(node)}`);
  const hasBar = isToScale && tree.bar > 0;
  const size = {width: Math.floor(span + names + 2 * EDGE + 20), height: foot + EDGE + 28 * hasAxis + 22 * (tree.legend.length > 0)};
  const probability = value => value >= 0.995 ? "1" : value.toFixed(2);
  return svg("svg", {...size, "font-family": "system-ui, Arial, sans-serif", "font-size": 12.5, fill: "currentColor"},
    hasAxis ? timeAxis(tree, at, foot, span) : [],
    svg("text", {class: "key", x: EDGE + 8, y: size.height - 8, "font-size": 11},
      tree.legend.map(([text, fill]) => svg("tspan", {fill, dx: 12}, `━ ${text}`))),
    svg("g", {class: "intervals", stroke: "#009e73", "stroke-opacity": 0.35, "stroke-width": 8},
      Object.entries(intervals).map(([node, [left, right]]) => svg("path", {d: `M${at(left)} ${y(node)}H${at(right)}`}))),
    svg("path", {d: elbows.join("") + (hasBar ? `M${EDGE + 20} ${foot}h${scale * tree.bar}` : ""),
                 fill: "none", stroke: "currentColor", "stroke-width": 1.2, "stroke-linecap": "square"}),
    svg("g", {class: "rates", "stroke-width": 2.6}, nodes.filter(node => tree.colours[node]).map(
      node => svg("path", {d: `M${x(parents[node])} ${y(node)}H${x(node)}`, stroke: tree.colours[node]}))),
    hasBar ? svg("text", {x: EDGE + 26 + scale * tree.bar, y: foot + 4, "font-size": 11}, `${tree.bar} ${tree.unit}`) : [],
    svg("g", {"font-size": 9.5}, Object.entries(support).map(([node, value]) => svg(
      "text", {x: +x(node) + 3, y: +y(node) + 3.3, fill: value < strong ? "#d55e00" : "#2585bd"}, probability(value)))),
    svg("g", {class: "tips"}, taxa.map((taxon, tip) => svg("text",
      {x: +at(intervals[tip]?.[1] ?? depths[tip]) + 5, y: +y(tip) + 4, "data-node": tip}, taxon))),
    svg("g", {class: "handles", stroke: "#2ea879", "stroke-opacity": 0, "stroke-width": 9, "stroke-linecap": "round"},
      nodes.map(node => svg("path", {d: `M${x(parents[node])} ${y(node)}H${x(node)}`, "data-node": node}))));
}

function timeAxis({ticks, unit}, at, foot, span) {
  return svg("g", {class: "time", "font-size": 11, "text-anchor": "middle"},
    svg("path", {d: ticks.map(([depth]) => `M${at(depth)} 4V${foot}`).join(""), stroke: "currentColor", "stroke-opacity": 0.12}),
    svg("path", {d: `M${at(0)} ${foot}h${span}`, stroke: "currentColor"}),
    ticks.map(([depth, text]) => svg("text", {x: at(depth), y: foot + 15}, text)),
    svg("text", {x: +at(0) + span / 2, y: foot + 31}, unit));
}

// Depths that put all tips level, and each node one step before its deepest child.
function levelsOf(parents) {
  const heights = parents.map(() => 0);
  for (const start of parents.keys()) {
    for (let node = start; parents[node] >= 0 && heights[parents[node]] <= heights[node]; node = parents[node]) {
      heights[parents[node]] = heights[node] + 1;
    }
  }
  const top = Math.max(...heights);
  return heights.map(height => top - height);
}

function tipsBelow({parents}, taxa, top) {
  return taxa.filter((_, node) => {
    while (node >= 0 && node !== top) node = parents[node];
    return node === top;
  });
}

function treeViewer(data) {
  const drawing = html("div", {class: "drawing card", tabindex: 0, click: event => choose(event.target.dataset.node)});
  const hint = () => html("p", {class: "caption card"}, `Click a branch to see ${data.hint}.`);
  const aside = html("aside", {}, hint()), count = html("span", {"aria-live": "polite"});
  const which = chooser("Tree", data.trees.map(tree => tree.title), 0, () => { aside.replaceChildren(hint()); draw(); });
  const toScale = html("input", {type: "checkbox", checked: "", change: () => draw()});
  const search = searchBox("Find a taxon", () => find()?.scrollIntoView({block: "nearest"}));
  const current = () => data.trees[which.selectedIndex];

  function draw() {
    drawing.replaceChildren(drawTree(data, current(), drawing.offsetWidth - 20, toScale.checked));
    find();
  }

  function find() {
    const query = folded(search.value.trim());
    const found = [...drawing.querySelectorAll(".tips text")].filter(
      name => name.classList.toggle("found", Boolean(query) && folded(name.textContent).includes(query)));
    count.textContent = query ? `${found.length} found` : "";
    return found[0];
  }

  function choose(node) {
    const chart = data.lengths[current().splits[node]];
    if (!chart) return;
    for (const each of drawing.querySelectorAll(".handles path")) each.classList.toggle("chosen", each.dataset.node === node);
    const tips = tipsBelow(current(), data.taxa, Number(node));
    const title = tips.slice(0, 4).join(", ") + (tips.length > 4 ? ` and ${tips.length - 4} more` : "");
    aside.replaceChildren(figure({...chart, title}));
  }

  function exported() {
    const picture = drawing.firstChild.cloneNode(true);
    picture.querySelector(".handles").remove();
    return new XMLSerializer().serializeToString(picture);
  }

  const viewer = html("div", {class: "viewer"}, drawing, aside);
  onWidth(viewer, draw);
  const controls = html("div", {class: "controls"}, which, search, count, html("label", {}, toScale, " to scale"),
    html("button", {click: () => save("tree.svg", "image/svg+xml", exported())}, "Save as SVG"),
    html("button", {click: () => save("tree.nwk", "text/plain", `${current().newick}\n`)}, "Save as Newick"));
  return [controls, viewer];
}
