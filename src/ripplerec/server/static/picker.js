// A search box with a list of matches, for mouse, touch and keyboard.

import { element } from "./dom.js";
import { ask, withQuery } from "./server.js";
import { nameOf, whole } from "./words.js";

const PAGE = 20;

export function itemPicker(input, choose) {
  const search = async (query) => {
    const { items, total } = await ask(withQuery("items", query));
    const found = items.map((item) => ({ label: nameOf(item), detail: item.item, value: item }));
    return { found, total };
  };
  picker(input, search, choose);
}

export function userPicker(input, choose) {
  const search = async (query) => {
    const { users, total } = await ask(withQuery("users", query));
    return { found: users.map(({ user }) => ({ label: user, value: user })), total };
  };
  picker(input, search, choose);
}

// `search({ q, k, offset })` resolves to the `total`, and some `found`: { label, detail, value }.
function picker(input, search, choose) {
  const list = element("ul", { id: `${input.id}-matches`, role: "listbox", tabindex: -1 });
  let options = []; // each with a label, a detail and an action
  let active = 0;
  let latest = 0;
  let searching;

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  function activate(place) {
    active = (place + options.length) % options.length;
    [...list.children].forEach((row, at) => row.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function pick(value) {
    latest++; // An answer that is still on its way must not open the list again.
    input.value = "";
    setOpen(false);
    choose(value);
  }

  // The matches so far and the next page of them, with a last option that loads more.
  async function optionsAfter(earlier) {
    const { found, total } = await search({ q: input.value, k: PAGE, offset: earlier.length });
    const added = found.map((match) => ({ ...match, action: () => pick(match.value) }));
    const matches = [...earlier, ...added];
    if (!matches.length) return [{ label: "Nothing matches." }];
    const detail = `${whole(matches.length)} of ${whole(total)}`;
    const more = { label: "Show more", detail, action: () => open(matches) };
    return matches.length < total ? [...matches, more] : matches;
  }

  async function load(earlier) {
    const turn = ++latest;
    const found = await optionsAfter(earlier).catch((error) => [{ label: error.message }]);
    if (turn !== latest) return; // Answers can overtake each other.
    options = found;
    list.replaceChildren(...options.map(option));
    setOpen(document.activeElement === input);
    if (!list.hidden) activate(earlier.length);
  }
  const open = (earlier = []) => (searching = load(earlier));

  function option({ label, detail, value, action }, place) {
    const attributes = { id: `${list.id}-${place}`, role: "option", onclick: () => action?.() };
    return element(
      "li",
      { ...attributes, class: value === undefined ? "note" : "", "aria-disabled": !action },
      element("span", {}, label),
      detail !== label && element("small", {}, detail),
    );
  }

  const keys = {
    ArrowDown: () => (list.hidden ? open() : activate(active + 1)),
    ArrowUp: () => list.hidden || activate(active - 1),
    Enter: () => searching?.then(() => list.hidden || options[active].action?.()),
    Escape: () => setOpen(false),
  };
  input.addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.isComposing) return;
    event.preventDefault();
    keys[event.key]();
  });
  input.addEventListener("input", () => open());
  input.addEventListener("click", () => open());
  input.addEventListener("blur", () => setOpen(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Keeps the focus.

  list.setAttribute("aria-label", "Matches");
  input.setAttribute("role", "combobox");
  input.setAttribute("aria-controls", list.id);
  input.setAttribute("autocomplete", "off");
  input.after(list);
  setOpen(false);
}
