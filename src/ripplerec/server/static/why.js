// An explanation, drawn: its paths as a graph, and its largest contributions as bars.

import { element, note } from "./dom.js";
import { figure, whole } from "./words.js";

const PARTS_SHOWN = 5;
const NOT_A_SUM = "This model's influences do not add up to its score.";

// `listed` is the item's row in the list.
export function why({ score, paths, parts, additive }, listed) {
  if (listed.fallback && figure(score) !== figure(listed.score)) {
    return [note("The model had too few items for this list, so popular ones fill it.")];
  }
  const caption = `${additive ? "Parts of" : "Influences on"} the score, ${figure(score)}`;
  const figures = [
    paths.length > 0 && captioned("Paths from the history", graph(paths, parts)),
    parts.length > 0 && captioned(caption, bars(parts), !additive && note(NOT_A_SUM)),
  ];
  return figures.some(Boolean) ? figures : [note("No path leads to it.")];
}

const captioned = (caption, ...content) =>
  element("figure", {}, element("figcaption", {}, caption), ...content);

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
  const rows = paths.length;

  // The grid's rows are all as high as the longest name needs, so an edge knows where to end.
  const middle = (row, span = 1) => (100 * (row + span / 2)) / rows;
  const [nodes, inward, onward] = [[], [], []];
  let row = 0;
  for (const { step, sources } of links.values()) {
    const y = middle(row, sources.length);
    nodes.push(node("step", row, sources.length, step[1], step[0]));
    let flow = 0;
    for (const name of sources) {
      nodes.push(node("source", row, 1, name));
      inward.push(edge(middle(row++), y, weight(name) / heaviest));
      flow += weight(name) / heaviest;
    }
    onward.push(edge(y, 50, Math.min(flow, 1.5)));
  }
  const label = paths.map((path) => path.join(" → ")).join("; ");
  const style = { gridTemplateRows: `repeat(${rows}, 1fr)` };
  return element(
    "div",
    { class: "graph", role: "img", "aria-label": label, style },
    edges("inward", inward),
    edges("onward", onward),
    ...nodes,
    node("target", 0, rows, paths[0].at(-1)),
  );
}

function node(column, row, span, name, relation) {
  return element(
    "div",
    { class: `node ${column}`, style: { gridRow: `${row + 1} / span ${span}` } },
    relation && element("small", {}, relation),
    name && element("span", {}, name),
  );
}

function edges(column, curves) {
  const drawing = element(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    ...curves,
  );
  return element("div", { class: `edges ${column}` }, drawing);
}

const edge = (from, to, strength) =>
  element("path", {
    d: `M 0 ${from} C 50 ${from} 50 ${to} 100 ${to}`,
    "stroke-width": 1 + 4 * strength,
  });

function bars(parts) {
  const shown = parts.slice(0, PARTS_SHOWN);
  const rest = parts.slice(PARTS_SHOWN);
  if (rest.length) {
    const contribution = rest.reduce((sum, part) => sum + part.contribution, 0);
    shown.push({ name: `${whole(rest.length)} more`, contribution });
  }
  const longest = Math.max(...shown.map((part) => Math.abs(part.contribution))) || 1;
  const rows = shown.map(({ name, contribution }) => {
    const style = { width: `${(100 * Math.abs(contribution)) / longest}%` };
    return element(
      "li",
      {},
      element("span", {}, name),
      element("span", { class: contribution < 0 ? "bar against" : "bar", style }),
      element("span", { class: "number" }, figure(contribution)),
    );
  });
  return element("ul", { class: "parts" }, ...rows);
}
