// The view of the shop's pages, each a stack of shelves, as the person on the left would get them.

import { $, element, heading, note } from "./dom.js";
import { columns, picture, tags, votes } from "./items.js";
import { panel } from "./panel.js";
import { itemPicker } from "./picker.js";
import { ask } from "./server.js";
import { change, forWhom, person, shop, tried } from "./state.js";
import { nameOf, titled, toldApart } from "./words.js";

const LOOSE = ""; // in place of a page's name, for the shelves that are on none
const RULES = { pin: "Pinned", promote: "Promoted", boost: "Boosted", explore: "Exploring" };
const EXAMPLE = `[shelves.for_you]
source = "recommend"

[pages]
home = ["for_you"]`;

function pages() {
  const { shelves, pages } = shop.rules;
  const placed = Object.values(pages).flat();
  const loose = Object.keys(shelves).filter((shelf) => !placed.includes(shelf));
  return new Map([...Object.entries(pages), ...(loose.length ? [[LOOSE, loose]] : [])]);
}

const experimentOn = (shelf) =>
  Object.entries(shop.rules.experiments).find(([, each]) => each.shelf === shelf) ?? [];

function needsProduct(shelf) {
  const variants = Object.values(experimentOn(shelf)[1]?.variants ?? {});
  return [shop.rules.shelves[shelf], ...variants].some(({ source }) => source === "similar");
}

export const showShelves = panel($("#shelves"), async () => {
  shop.rules = await ask("shelves"); // They can change at any time, with no new fit.
  const all = pages();
  if (!all.size) return [noShelves()];
  const name = [tried.page, "home", ...all.keys()].find((each) => all.has(each));
  const whose = forWhom();
  const asked = { ...person(), variants: tried.variants, explain: true, columns: columns() };
  const isAboutProduct = all.get(name).some(needsProduct);
  $("#product").hidden = !isAboutProduct;
  const product = isAboutProduct && (tried.product ?? (await ask("items?k=1")).items[0]);
  if (product) asked.item = product.item;

  const lists = (route, name) => ask(`${route}/${encodeURIComponent(name)}`, asked);
  const shelves =
    name === LOOSE
      ? await Promise.all(all.get(name).map((shelf) => lists("shelves", shelf)))
      : (await lists("pages", name)).shelves;
  const pageName = (page) => (page === LOOSE ? "Other shelves" : titled(page));
  const tabs = choices("Page", [...all.keys()], name, pageName, (page) => change({ page }));
  const title = product ? `${pageName(name)}: ${nameOf(product)}` : pageName(name);
  return [
    element("div", { class: "box page" }, heading(title, whose), all.size > 1 && tabs),
    ...shelves.map(shelf),
  ];
});

function shelf({ name, items, variant }) {
  return element(
    "section",
    { class: "box", "aria-label": `Shelf ${name}` },
    element("div", { class: "heading" }, element("h3", {}, titled(name)), variants(name, variant)),
    items.length
      ? element("ol", { class: "cards" }, ...toldApart(items).map(card))
      : note("This shelf is empty for this person."),
  );
}

// This person's variant, and buttons to see the others. With no id, they get the control.
function variants(shelf, variant) {
  const [name, experiment] = experimentOn(shelf);
  if (!experiment) return null;
  const all = Object.keys(experiment.variants);
  const preview = (chosen) => change({ variants: { ...tried.variants, [name]: chosen } });
  const { [name]: _, ...others } = tried.variants;
  const previewed = Object.hasOwn(tried.variants, name);
  const back = { class: "link", onclick: () => change({ variants: others }) };
  const label = `${shop.rules.simulated ? "Simulated experiment" : "Experiment"} running`;
  return element(
    "div",
    { class: "experiment" },
    element("a", { href: "#/results" }, `${label}: ${name}`),
    element(
      "div",
      {},
      note(previewed ? "Preview of" : "They get"),
      choices("Variant", all, variant ?? all[0], String, preview),
      previewed && element("button", back, "Show what they get"),
    ),
  );
}

function choices(label, values, chosen, text, choose) {
  const button = (value) =>
    element(
      "button",
      { "aria-pressed": value === chosen, onclick: () => choose(value) },
      text(value),
    );
  return element(
    "div",
    { class: "choices", role: "group", "aria-label": label },
    ...values.map(button),
  );
}

function card(item) {
  const mark = RULES[item.rule] ?? item.rule;
  return element(
    "li",
    {},
    picture(item),
    mark && element("span", { class: "badge caution" }, mark),
    productLink(item) ?? element("span", { class: "name" }, nameOf(item)),
    element("p", { class: "reason" }, item.reason !== mark && item.reason),
    tags(item),
    votes(item),
  );
}

// As in a shop, an item's name leads to the page about it, if the rules have one.
function productLink(product) {
  const [page] = [...pages()].find(([, shelves]) => shelves.some(needsProduct)) ?? [];
  if (page === undefined) return null;
  function onclick() {
    $("#shelves h2").focus();
    change({ page, product });
  }
  return element("button", { class: "name", onclick }, nameOf(product));
}

const noShelves = () =>
  element(
    "div",
    { class: "box" },
    heading("This model has no shelves yet"),
    note("Describe them in a file, and store it with ripplerec configure MODEL rules.toml."),
    element("pre", {}, EXAMPLE),
  );

itemPicker($("#product-search"), (product) => change({ product }));
