// A long list, a page at a time.

import { element, note } from "./dom.js";
import { panel } from "./panel.js";
import { whole } from "./words.js";

// Like `panel`, where `draw(offset)` resolves to { children, total }.
// When `subject()` changes, as with another query, it goes back to the first page.
export function pagedPanel(node, size, subject, draw) {
  let offset = 0;
  let shown;

  const refresh = panel(node, async () => {
    if (shown !== subject()) [shown, offset] = [subject(), 0];
    const from = offset;
    const { children, total } = await draw(from);
    return [...children, total > size && pager(from, total)];
  });

  function pager(from, total) {
    const turn = (text, to) => {
      async function onclick() {
        offset = to;
        await refresh();
        node.querySelector("h2")?.focus();
      }
      const button = element("button", { class: "link", onclick }, text);
      button.disabled = to < 0 || to >= total;
      return button;
    };
    const range = `${whole(from + 1)}–${whole(Math.min(from + size, total))} of ${whole(total)}`;
    return element(
      "nav",
      { class: "pager", "aria-label": "More items" },
      turn("Previous", from - size),
      note(range),
      turn("Next", from + size),
    );
  }

  return refresh;
}
