// An explanation, drawn: its paths as a graph, and its largest contributions as bars.

import { element, figure } from "./page.js";

const ROW_REM = 3.4;
const PARTS_SHOWN = 5;
// Where each column of nodes starts and ends, in percent of the width.
const COLUMNS = { source: [0, 29], link: [39, 63], target: [73, 100] };

export function why({ paths, parts, additive }) {
  const figures = [];
  if (paths.length) figures.push(captioned("Paths from the history", graph(paths, parts)));
  if (parts.length) {
    figures.push(captioned(additive ? "Parts of the score" : "Influences", bars(parts)));
  }
  return figures.length ? figures : [element("p", { class: "note" }, "No path leads to it.")];
}

const captioned = (caption, drawing) =>
  element("figure", {}, element("figcaption", {}, caption), drawing);

// A path is source, relation, target, or source, relation, entity, relation, target.
// Paths that take the same step meet in one node.
function graph(paths, parts) {
  const links = new Map();
  for (const path of paths) {
    const step = path.slice(1, path.length > 3 ? 3 : 2);
    const key = JSON.stringify(step);
    if (!links.has(key)) links.set(key, { step, sources: [] });
    links.get(key).sources.push(path[0]);
  }
  const weight = (name) => parts.find((part) => part.name === name)?.contribution ?? 0;
  const heaviest = Math.max(...paths.map(([name]) => weight(name))) || 1;
  const middle = (row, rows = 1) => (100 * (row + rows / 2)) / paths.length;

  const edges = [];
  const nodes = [];
  let row = 0;
  for (const { step, sources } of links.values()) {
    const y = middle(row, sources.length);
    let flow = 0;
    for (const name of sources) {
      nodes.push(node("source", middle(row), name));
      edges.push(edge("source", middle(row++), "link", y, weight(name) / heaviest));
      flow += weight(name) / heaviest;
    }
    nodes.push(node("link", y, step[1], step[0]));
    edges.push(edge("link", y, "target", 50, Math.min(flow, 1.5)));
  }
  const label = paths.map((path) => path.join(" → ")).join("; ");
  const height = `${ROW_REM * paths.length}rem`;
  return element(
    "div",
    { class: "graph", role: "img", "aria-label": label, style: { height } },
    element("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...edges),
    ...nodes,
    node("target", 50, paths[0].at(-1)),
  );
}

function node(column, y, name, relation) {
  const [left, right] = COLUMNS[column];
  const style = { left: `${left}%`, width: `${right - left}%`, top: `${y}%` };
  return element(
    "div",
    { class: `node ${column}`, title: name ?? relation, style },
    relation && element("small", {}, relation),
    name && element("span", {}, name),
  );
}

function edge(from, y1, to, y2, strength) {
  const [x1, x2] = [COLUMNS[from][1], COLUMNS[to][0]];
  const bend = (x1 + x2) / 2;
  const d = `M ${x1} ${y1} C ${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`;
  return element("path", { d, "stroke-width": 1 + 4 * strength });
}

function bars(parts) {
  const shown = parts.slice(0, PARTS_SHOWN);
  const rest = parts.slice(PARTS_SHOWN);
  if (rest.length) {
    const contribution = rest.reduce((sum, part) => sum + part.contribution, 0);
    shown.push({ name: `${rest.length} more`, contribution });
  }
  const longest = Math.max(...shown.map((part) => Math.abs(part.contribution))) || 1;
  const rows = shown.map(({ name, contribution }) => {
    const style = { width: `${(100 * Math.abs(contribution)) / longest}%` };
    return element(
      "li",
      {},
      element("span", { title: name }, name),
      element("span", { class: contribution < 0 ? "bar against" : "bar", style }),
      element("span", { class: "number" }, figure(contribution)),
    );
  });
  return element("ul", { class: "parts" }, ...rows);
}
