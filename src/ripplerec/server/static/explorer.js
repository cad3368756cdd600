// The explorer's start: it loads what the server says of its model, and shows one view at a time.
// No module calls a route that writes.

import { $, element, fill } from "./dom.js";
import { showHistory } from "./history.js";
import { showList } from "./list.js";
import { showLatestChoices } from "./person.js";
import { showResults } from "./results.js";
import { showSearch } from "./search.js";
import { ask, SignedOut, watch } from "./server.js";
import { showShelves } from "./shelves.js";
import { change, onChange, shop } from "./state.js";
import { counted } from "./words.js";

const VIEWS = {
  shelves: showShelves,
  list: showList,
  search: showSearch,
  results: showResults,
  history: showHistory,
};

// The address names the view, so that Back and bookmarks work.
function showView() {
  if (!shop.rules) return;
  const named = location.hash.slice(2);
  const first = Object.keys(shop.rules.shelves).length ? "shelves" : "list";
  const view = Object.hasOwn(VIEWS, named) ? named : first;
  for (const node of document.querySelectorAll("[data-views]")) {
    node.hidden = !node.dataset.views.split(" ").includes(view);
  }
  for (const link of document.querySelectorAll("header nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${view}` && "page");
  }
  VIEWS[view]();
}

// Posted events change the counts between fits.
function showModel(info) {
  const counts = ["user", "item", "event"].map((noun) => counted(info[`${noun}s`], noun));
  const facts = [info.model, `generation ${info.generation}`, ...counts];
  $("#model").textContent = facts.map((fact) => fact.replace(" ", "\u00a0")).join(" · ");
}

async function load() {
  const isFirst = !shop.rules;
  const [presentation, rules] = await Promise.all([ask("presentation"), ask("shelves")]);
  // The browser learns which hosts may serve pictures only as the page loads.
  if (!isFirst && `${presentation.image_origins}` !== `${shop.image_origins}`) location.reload();
  Object.assign(shop, presentation, { rules });
  $("#simulated").hidden = !rules.simulated;
  change(isFirst && rules.simulated ? await showcase(rules) : {});
  showLatestChoices();
}

// A made-up shop opens on a customer, in the variants on trial: a stranger's page shows little.
async function showcase({ experiments }) {
  const { users } = await ask("users?k=1");
  const last = ([name, { variants }]) => [name, Object.keys(variants).at(-1)];
  return {
    user: users[0].user,
    variants: Object.fromEntries(Object.entries(experiments).map(last)),
  };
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
watch(load, showTrouble, showModel);
