// The explorer's start: it loads what the server says of its model, and shows one view at a time.
// No module calls a route that writes.

import { $, element, fill } from "./dom.js";
import { showHistory } from "./history.js";
import { showList } from "./list.js";
import { showLatestChoices } from "./person.js";
import { showSearch } from "./search.js";
import { ask, SignedOut, watch } from "./server.js";
import { change, onChange, shop } from "./state.js";
import { counted } from "./words.js";

const VIEWS = { list: showList, search: showSearch, history: showHistory };

// The address names the view, so that Back and bookmarks work.
function showView() {
  if (!shop.tags) return;
  const named = location.hash.slice(2);
  const view = Object.hasOwn(VIEWS, named) ? named : "list";
  for (const node of document.querySelectorAll("[data-views]")) {
    node.hidden = !node.dataset.views.split(" ").includes(view);
  }
  for (const link of document.querySelectorAll("header nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${view}` && "page");
  }
  VIEWS[view]();
}

async function load() {
  const [info, presentation] = await Promise.all([ask("info"), ask("presentation")]);
  Object.assign(shop, presentation);
  const counts = ["user", "item", "event"].map((noun) => counted(info[`${noun}s`], noun));
  $("#model").textContent = [info.model, `generation ${info.generation}`, ...counts].join(" · ");
  change();
  showLatestChoices();
}

function showTrouble(error) {
  const signIn = element("button", { class: "link", onclick: () => location.reload() }, "Sign in");
  const advice = error instanceof SignedOut ? signIn : "This page keeps trying by itself.";
  const text = error?.message ?? "";
  if (text === $("#trouble").firstChild?.textContent) return; // A screen reader would repeat it.
  fill($("#trouble"), error ? [text, " ", advice] : []);
}

onChange(showView);
addEventListener("hashchange", showView);
watch(load, showTrouble);
