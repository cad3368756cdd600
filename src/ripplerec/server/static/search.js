// The view of search, as the person on the left would get it.

import { filtered } from "./dials.js";
import { $, element, heading, note } from "./dom.js";
import { columns, plainRow, votes } from "./items.js";
import { pagedPanel } from "./pager.js";
import { ask, withQuery } from "./server.js";
import { change, forWhom, person, tried } from "./state.js";
import { counted } from "./words.js";

const PAGE = 20;
const TYPING_MS = 150;
const LOOSE = { "some words": "Some of the words", meaning: "Close in meaning" };

const looseMatch = ({ match }) => LOOSE[match] && element("span", { class: "badge" }, LOOSE[match]);

async function drawPage(offset) {
  const { query: q, where } = tried;
  if (!q) return { children: [note("Type words or an id. Case and accents do not matter.")] };
  const whose = forWhom();
  const { user, history } = person();
  const asked = { q, user, history, where: where || null, columns: columns(), k: PAGE, offset };
  const { items, total } = await filtered(ask(withQuery("search", asked)));
  const rows = items.map((item) => plainRow(item, item.rank, looseMatch(item), votes(item)));
  const title = heading(`${counted(total, "match", "matches")} for “${q}”`, whose);
  return { children: [title, total > 0 && element("ol", { class: "rows" }, ...rows)], total };
}

const subject = () => JSON.stringify([tried.query, tried.where, tried.user]);
export const showSearch = pagedPanel($("#search"), PAGE, subject, drawPage);

const field = $("#query");
let typing;
field.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => change({ query: field.value.trim() }), TYPING_MS);
});
