// The pieces that show an item, in any view.

import { $, element, singlePressButton } from "./dom.js";
import { judge, shop } from "./state.js";
import { nameOf } from "./words.js";

// The attributes to ask for with a list.
export const columns = () => [...shop.tags, shop.image_column ?? []].flat();

// In a list, an attribute gives way to a field of the same name, such as `rank`.
const attribute = (item, name) => item[`item_${name}`] ?? item[name] ?? null;

export function tags(item) {
  const shown = shop.tags
    .map((name) => [name, attribute(item, name)])
    .filter(([, value]) => value !== null && value !== item.name)
    .map(([name, value]) => {
      const text =
        typeof value === "number" && Object.hasOwn(shop.decimals, name)
          ? padded(value, shop.decimals[name])
          : [value].flat().join(", ").replaceAll("|", ", ");
      return element("span", { class: "tag" }, element("i", {}, name), ` ${text}`);
    });
  return shown.length > 0 && element("span", { class: "tags" }, ...shown);
}

// So that 43.1 reads 43.10 beside 6.11.
const padded = (number, places) =>
  number.toLocaleString("en", { minimumFractionDigits: places, useGrouping: false });

// Where the shop has pictures, an item without one keeps the frame, so that the names line up.
export function picture(item) {
  const shown = image(item);
  const hasFrame = shop.image_column !== null && shop.image_origins.length > 0;
  return hasFrame ? element("span", { class: "picture" }, shown) : null;
}

function image(item) {
  // A cell may hold several addresses.
  const [first] = String(attribute(item, shop.image_column)).split(/[,;|\s]+(?=https?:)/);
  if (!/^https?:/.test(first) || !URL.canParse(first)) return null;
  const { origin, protocol, host } = new URL(first);
  if (!shop.image_origins.includes(origin)) {
    $("#pictures code").textContent = `--image-host ${protocol === "https:" ? host : origin}`;
    $("#pictures").hidden = false;
    return null;
  }
  const onerror = ({ target }) => target.remove();
  const loading = { loading: "lazy", referrerpolicy: "no-referrer", onerror };
  return element("img", { alt: "", ...loading, src: first });
}

export function votes(item) {
  const vote = (verb, side) => {
    const attributes = { class: verb.toLowerCase(), "aria-label": `${verb} ${nameOf(item)}` };
    return singlePressButton(attributes, verb, () => judge(item, side));
  };
  return element("div", { class: "votes" }, vote("Like", "basket"), vote("Dislike", "disliked"));
}

// A row of a list. `name` is its first line, and `line` its last.
export function row(item, rank, name, line, ...rest) {
  const about = element("div", {}, element("div", { class: "headline" }, name, tags(item)), line);
  return element(
    "li",
    {},
    element("span", { class: "rank" }, rank),
    element("div", { class: "about" }, picture(item), about),
    ...rest,
  );
}

export function plainRow(item, rank, ...rest) {
  const name = element("span", { class: "name" }, nameOf(item));
  const id = nameOf(item) !== item.item && element("p", { class: "note" }, item.item);
  return row(item, rank, name, id, ...rest);
}
