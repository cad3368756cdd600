// What is being tried. It stays in this page, and goes with each request.

import { nameOf } from "./words.js";

const fresh = () => ({
  user: null,
  basket: new Map(), // from id to name, like the next
  disliked: new Map(),
  novelty: 0,
  variety: 0,
  where: "",
  repeats: false,
  query: "",
  opened: new Set(), // items whose explanation is shown
  page: null, // of shelves
  product: null, // the item that such a page is about
  variants: {}, // from experiment to the variant to preview
});

export const tried = fresh();

// What the server says of its model. It is loaded again after each fit and each outage.
export const shop = {};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function change(changes = {}) {
  Object.assign(tried, changes);
  listeners.forEach((listener) => listener());
}

export const startOver = () => change(fresh());

// Put an item in the basket or among the dislikes, and take it out of the other.
export function judge(item, side) {
  tried.basket.delete(item.item);
  tried.disliked.delete(item.item);
  tried[side].set(item.item, nameOf(item));
  change();
}

export const person = () => ({
  user: tried.user,
  history: [...tried.basket.keys()],
  dislikes: [...tried.disliked.keys()],
});

export function forWhom() {
  const { user, basket } = tried;
  const chosen = basket.size === 1 ? [...basket.values()][0] : `${basket.size} items`;
  if (user !== null) return `For user ${user}${basket.size ? `, with ${chosen}` : ""}`;
  return basket.size ? `For someone who chose ${chosen}` : "For someone new";
}
