// Brings the page to life: galleries, pairs, sortable tables, and tabs where there are several runs.

const AT_FIRST = 6, MORE = 24;

function gallery(charts) {
  const grid = html("div", {class: `charts ${charts.length === 1 ? "one" : charts.length < 4 ? "few" : charts.length === 4 ? "four" : ""}`});
  const figures = new Map();
  let limit = charts.length <= AT_FIRST + 3 ? charts.length : AT_FIRST;
  const search = searchBox("Find by name", show);
  const more = html("button", {click: () => { limit += MORE; show(); }});

  function show() {
    const found = charts.filter(chart => folded(chart.title).includes(folded(search.value.trim())));
    const shown = found.slice(0, limit);
    for (const chart of shown) figures.set(chart, figures.get(chart) ?? figure(chart));
    grid.replaceChildren(...shown.map(chart => figures.get(chart)));
    more.hidden = found.length <= limit;
    more.textContent = `Show more (${found.length - limit} left)`;
  }

  show();
  return more.hidden ? [grid] : [grid, html("div", {class: "controls"}, more, search)];
}

function stack(charts) {
  return [html("div", {class: "stack card"}, charts.map(chart => figure(chart, "")))];
}

function pairs({clouds, surfaces}) {
  const place = html("div", {class: "pair"}), names = clouds.map(cloud => cloud.name);
  const choosers = [chooser("Across", names, 0, show), chooser("Up", names, 1, show)];

  function show() {
    const [x, y] = choosers.map(select => clouds[select.selectedIndex]);
    const scale = cloud => ({label: cloud.name, limits: cloud.limits});
    const surface = surfaces.find(each => each.x === x.name && each.y === y.name);
    place.replaceChildren(figure(surface?.chart ?? {
      title: "", note: "", aspect: 0.75, x: scale(x), y: scale(y),
      marks: [{kind: "points", x: x.draws, y: y.draws, colour: 0}],
      margins: [x, y].map(({density}) => ({x: density[0], y: density[1]})),
    }));
  }

  show();
  return [html("div", {class: "controls"}, choosers[1], "against", choosers[0]), place];
}

// Numbers sort as numbers and come before words; blanks come last either way.
function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const collator = new Intl.Collator(undefined, {numeric: true});
  for (const body of table.querySelectorAll("tbody:not(.titled)")) {
    const keyed = [...body.rows].map(row => {
      const text = row.cells[heading.cellIndex].textContent, number = Number(text.replace("inf", "Infinity"));
      return {row, text, number, rank: text ? Number.isNaN(number) : 2};
    });
    keyed.sort((a, b) => a.rank - b.rank || sign * (a.number - b.number || collator.compare(a.text, b.text)));
    body.append(...keyed.map(each => each.row));
  }
}

function tabs(articles) {
  const buttons = articles.map((article, number) =>
    html("button", {role: "tab", click: () => show(number)}, article.querySelector(".part").textContent));

  function show(chosen) {
    articles.forEach((article, number) => {
      article.hidden = number !== chosen;
      article.querySelector(".part").hidden = true;
      buttons[number].setAttribute("aria-selected", number === chosen);
    });
  }

  show(0);
  return html("div", {class: "controls", role: "tablist"}, buttons);
}

function markCurrentSection() {
  const links = [...document.querySelectorAll("article:not([hidden]) nav a")];
  const passed = links.filter(link => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3);
  for (const link of links) link.classList.toggle("current", link === (passed.at(-1) ?? links[0]));
}

for (const block of document.querySelectorAll("[data-kind]")) {
  const build = {gallery, stack, pairs, tree: treeViewer}[block.dataset.kind];
  block.replaceChildren(...build(JSON.parse(block.textContent)));
}
for (const heading of document.querySelectorAll("thead th")) {
  const label = {"aria-label": `Sort by ${heading.textContent || "name"}`};
  heading.replaceChildren(html("button", label, heading.textContent));
  heading.addEventListener("click", () => sortBy(heading.closest("table"), heading));
}
for (const methods of document.querySelectorAll(".methods")) {
  const text = [...methods.querySelectorAll("p, li")].map(each => each.textContent).join("\n\n");
  const button = html("button", {click: () => save("methods.txt", "text/plain", `${text}\n`)}, "Save as text");
  methods.after(html("div", {class: "controls"}, button));
}
const articles = [...document.querySelectorAll("article")];
if (articles.length > 1) document.querySelector("header").append(tabs(articles));
addEventListener("scroll", markCurrentSection, {passive: true});
markCurrentSection();
