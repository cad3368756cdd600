// A user's history: its latest items beside their id, and all of it as a view.

import { $, element, heading, note } from "./dom.js";
import { plainRow } from "./items.js";
import { pagedPanel } from "./pager.js";
import { panel } from "./panel.js";
import { ask, withQuery } from "./server.js";
import { tried } from "./state.js";
import { counted, nameOf } from "./words.js";

const LATEST = 3;
const PAGE = 50;

const historyOf = (user, k, offset) =>
  ask(withQuery(`users/${encodeURIComponent(user)}/history`, { k, offset }));

// Each user gets a node of their own, which no answer about another user can reach.
export function latestChoices(user) {
  const node = element("div", { class: "latest" }, note("Loading their history…"));
  panel(node, async () => {
    const { items, total } = await historyOf(user, LATEST, 0);
    if (!total) return [note("They have liked nothing yet.")];
    return [
      element("ul", {}, ...items.map((item) => element("li", {}, nameOf(item)))),
      element("a", { href: "#/history" }, `Whole history: ${counted(total, "item")}`),
    ];
  })();
  return node;
}

async function drawPage(offset) {
  const { user } = tried;
  if (user === null) {
    return { children: [heading("History"), note("Pick a user to see what they have chosen.")] };
  }
  const { items, browsed, total } = await historyOf(user, PAGE, offset);
  const mark = (place) => browsed[place] && element("span", { class: "badge" }, "Only browsed");
  const rows = items.map((item, place) => plainRow(item, offset + place + 1, mark(place)));
  const title = heading(`History of user ${user}`, `${counted(total, "item")}, latest first`);
  return { children: [title, element("ol", { class: "rows" }, ...rows)], total };
}

export const showHistory = pagedPanel($("#history"), PAGE, () => tried.user, drawPage);
