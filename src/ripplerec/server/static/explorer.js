// The explorer keeps what is being tried in this page, and sends it with each request.
// It calls no route that writes.

import { $, ask, complain, element, figure, latestOnly, nameOf } from "./page.js";
import { picker } from "./picker.js";
import { why } from "./why.js";

const K = 10;
const ATTRIBUTES_SHOWN = 6;
const HISTORY_SHOWN = 4;

let user = null;
let attributes = [];
let listed = [];
const basket = new Map(); // from id to name, like the next
const disliked = new Map();
const opened = new Set();

const person = () => ({
  user,
  history: [...basket.keys()],
  dislikes: [...disliked.keys()],
  repeats: $("#repeats").checked,
});

const dials = () => ({
  novelty: $("#novelty").valueAsNumber,
  variety: $("#variety").valueAsNumber,
  where: $("#where").value.trim() || null,
});

const refreshList = latestOnly(
  () => ask("recommendations", { ...person(), ...dials(), k: K, explain: true, columns: attributes }),
  ({ items }) => showList(items),
);

function refresh() {
  for (const dial of ["novelty", "variety"]) {
    $(`output[for=${dial}]`).value = $(`#${dial}`).valueAsNumber.toFixed(2);
  }
  showChips("#user", user === null ? [] : [[user, user]], () => (user = null));
  showChips("#basket", [...basket], (id) => basket.delete(id));
  showChips("#disliked", [...disliked], (id) => disliked.delete(id));
  $("#reset").hidden = user === null && !basket.size && !disliked.size;
  $("#list").setAttribute("aria-busy", true);
  refreshList();
}

function judge(item, side) {
  basket.delete(item.item);
  disliked.delete(item.item);
  side.set(item.item, nameOf(item));
  refresh();
}

function showChips(group, entries, remove) {
  const chip = ([id, name]) => {
    const onclick = () => {
      remove(id);
      refresh();
      ($(`${group} button`) ?? $("#reset:not([hidden])") ?? $("#list button"))?.focus();
    };
    return element("li", {}, element("button", { "aria-label": `Remove ${name}`, onclick }, name));
  };
  $(group).hidden = !entries.length;
  $(`${group} .chips`).replaceChildren(...entries.map(chip));
}

function title() {
  const chosen = basket.size === 1 ? [...basket.values()][0] : `${basket.size} items`;
  if (user !== null) return `For user ${user}${basket.size ? `, with ${chosen}` : ""}`;
  return basket.size ? `For someone who chose ${chosen}` : "For someone new";
}

function showList(items) {
  const list = $("#list");
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...items.map(row));
  list.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  list.setAttribute("aria-busy", false);
  listed = items.map(({ item }) => item);
  $("#title").textContent = title();
  $("#empty").hidden = items.length > 0;
  complain(null);
}

function row(item) {
  const name = nameOf(item);
  const details = element("div", { class: "why", id: `why-${item.rank}` });
  const opener = element("button", { class: "name", "aria-controls": details.id }, name);
  const setOpen = (isOpen) => {
    opened[isOpen ? "add" : "delete"](item.item);
    opener.setAttribute("aria-expanded", isOpen);
    details.hidden = !isOpen;
    if (!isOpen) return;
    ask("explanations", { ...person(), ...dials(), item: item.item })
      .then((explanation) => details.replaceChildren(...why(explanation)))
      .catch(complain);
  };
  opener.addEventListener("click", () => setOpen(details.hidden));
  setOpen(opened.has(item.item));

  const vote = (verb, side) => {
    const onclick = () => judge(item, side);
    const label = `${verb} ${name}`;
    return element("button", { class: verb.toLowerCase(), "aria-label": label, onclick }, verb);
  };
  return element(
    "li",
    { class: listed.length && !listed.includes(item.item) ? "arrived" : "" },
    element("span", { class: "rank" }, item.rank),
    element(
      "div",
      { class: "about" },
      element("div", { class: "headline" }, opener, ...tags(item)),
      element("p", { class: "reason" }, item.reason),
    ),
    element("span", { class: "number", title: "Score" }, figure(item.score)),
    element("div", { class: "votes" }, vote("Like", basket), vote("Dislike", disliked)),
    details,
  );
}

function tags({ rank, item, score, fallback, name, reason, ...rest }) {
  return Object.entries(rest)
    .filter(([, value]) => value !== null && value !== name)
    .map(([key, value]) =>
      element("span", { class: "tag", title: `${key}: ${value}` }, element("i", {}, key), ` ${value}`),
    );
}

const showHistory = latestOnly(
  () => ask(`users/${encodeURIComponent(user)}/history?k=${HISTORY_SHOWN}`),
  ({ items, total }) => {
    const more = total > items.length ? ` and ${(total - items.length).toLocaleString("en")} more` : "";
    $("#user .note").textContent = total ? `Chose ${items.map(nameOf).join(", ")}${more}.` : "";
  },
);

picker(
  $("#item-search"),
  async (q) => {
    const { items } = await ask(`items?${new URLSearchParams({ q })}`);
    return items.map((item) => ({ label: nameOf(item), detail: item.item, value: item }));
  },
  (item) => judge(item, basket),
);
picker(
  $("#user-search"),
  async (q) => {
    const { users } = await ask(`users?${new URLSearchParams({ q })}`);
    return users.map((found) => ({ label: found.user, value: found.user }));
  },
  (chosen) => {
    user = chosen;
    showHistory();
    refresh();
  },
);
for (const id of ["#novelty", "#variety", "#repeats"]) $(id).addEventListener("input", refresh);
$("#where").addEventListener("change", refresh);
$("#reset").addEventListener("click", () => {
  user = null;
  [basket, disliked, opened].forEach((collection) => collection.clear());
  refresh();
  $("#item-search").focus();
});

ask("info").then((info) => {
  const counts = ["users", "items", "events"].map((n) => `${info[n].toLocaleString("en")} ${n}`);
  $("#model").textContent = [info.model, `generation ${info.generation}`, ...counts].join(" · ");
  attributes = info.item_attributes.slice(0, ATTRIBUTES_SHOWN);
  refresh();
}, complain);
