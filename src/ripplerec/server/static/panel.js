// A part of the page that shows the server's latest answer to a question, or why there is none.

import { $, element, fill, note } from "./dom.js";

const FOCUSABLE = "a, button, [tabindex]";

// `draw` resolves to the panel's children. Gives a function that draws them again.
// A title is drawn with its content, so one answer never stands under another's title.
export function panel(node, draw) {
  let latest = 0;
  let press = null;
  // A redraw between the two halves of a click would lose the click, so it waits for the release.
  node.addEventListener("mousedown", () => (press = released()));

  return async function refresh() {
    const turn = ++latest;
    node.setAttribute("aria-busy", true);
    const children = await draw().catch((error) => [failure(error, refresh)]);
    await press;
    if (turn !== latest) return; // Answers can overtake each other.
    const focused = [...node.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
    fill(node, children).setAttribute("aria-busy", false);
    const title = node.querySelector("h2");
    if (title) $("#status").textContent = title.textContent; // for screen readers
    const targets = [...node.querySelectorAll(FOCUSABLE)];
    if (focused >= 0) (targets[focused] ?? targets.at(-1))?.focus({ preventScroll: true });
  };
}

function released() {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const finish = () => {
      listening.abort();
      setTimeout(resolve); // after the click
    };
    for (const type of ["mouseup", "dragend", "contextmenu", "keydown"]) {
      addEventListener(type, finish, { signal: listening.signal });
    }
  });
}

function failure(error, retry) {
  if (error.pointer) return note(error.pointer); // The whole story is told elsewhere on the page.
  const again = element("button", { class: "link", onclick: retry }, "Try again");
  return element("p", { class: "problem", role: "alert" }, error.message, " ", again);
}
