// The view of one list of recommendations, whose items open to show why.

import { $, element, heading, note } from "./dom.js";
import { filtered } from "./dials.js";
import { columns, row, votes } from "./items.js";
import { panel } from "./panel.js";
import { ask } from "./server.js";
import { forWhom, person, tried } from "./state.js";
import { why } from "./why.js";
import { figure, nameOf, toldApart } from "./words.js";

const K = 10;

export const showList = panel($("#list"), async () => {
  const { novelty, variety, repeats } = tried;
  const title = forWhom();
  const asked = { ...person(), novelty, variety, repeats, where: tried.where || null, k: K };
  const listing = ask("recommendations", { ...asked, explain: true, columns: columns() });
  const items = toldApart((await filtered(listing)).items);
  return [
    heading(title, items.length > 0 && "Select a name to see why."),
    items.length
      ? element("ol", { class: "rows" }, ...items.map((item) => explainedRow(item, asked)))
      : note("No item is left to recommend. Loosen the filter, or allow repeats."),
  ];
});

// The explanation is asked for with the request that made this list, wherever the dials are now.
function explainedRow(item, asked) {
  const details = element("div", { class: "why", id: `why-${item.rank}` });
  const explain = panel(details, async () =>
    why(await ask("explanations", { ...asked, item: item.item }), item),
  );
  const opener = element("button", { class: "name", "aria-controls": details.id }, nameOf(item));
  const setOpen = (isOpen) => {
    tried.opened[isOpen ? "add" : "delete"](item.item);
    opener.setAttribute("aria-expanded", isOpen);
    details.hidden = !isOpen;
    if (isOpen) explain();
  };
  opener.addEventListener("click", () => setOpen(details.hidden));
  setOpen(tried.opened.has(item.item));

  const reason = element("p", { class: "reason" }, item.reason);
  const score = element("span", { class: "score number", title: "Score" }, figure(item.score));
  return row(item, item.rank, opener, reason, score, votes(item), details);
}
