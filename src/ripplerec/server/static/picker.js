// A search box with a list of matches, for mouse, touch and keyboard.

import { element, latestOnly } from "./page.js";

// `search(text)` resolves to a list of { label, detail, value }. `choose` gets the value.
export function picker(input, search, choose) {
  const list = element("ul", { id: `${input.id}-matches`, role: "listbox", tabindex: -1 });
  let matches = [];
  let active = 0;
  let searching;

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  function activate(place) {
    if (!matches.length) return;
    active = (place + matches.length) % matches.length;
    [...list.children].forEach((row, at) => row.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function pick(place) {
    if (list.hidden || !matches[place]) return;
    input.value = "";
    setOpen(false);
    choose(matches[place].value);
  }

  function option({ label, detail }, place) {
    const attributes = { id: `${list.id}-${place}`, role: "option", onclick: () => pick(place) };
    return element("li", attributes, element("span", {}, label), element("small", {}, detail));
  }

  const refresh = latestOnly(
    () => search(input.value),
    (found) => {
      matches = found;
      list.replaceChildren(...found.map(option));
      if (!found.length) list.append(element("li", { class: "note" }, "Nothing matches."));
      setOpen(document.activeElement === input);
      activate(0);
    },
  );
  const open = () => (searching = refresh());

  const keys = {
    ArrowDown: () => (list.hidden ? open() : activate(active + 1)),
    ArrowUp: () => activate(active - 1),
    Enter: () => searching?.then(() => pick(active)),
    Escape: () => setOpen(false),
  };
  input.addEventListener("keydown", (event) => {
    if (!(event.key in keys) || event.isComposing) return;
    event.preventDefault();
    keys[event.key]();
  });
  input.addEventListener("input", open);
  input.addEventListener("click", open);
  input.addEventListener("blur", () => setOpen(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Keeps the focus.

  input.setAttribute("role", "combobox");
  input.setAttribute("aria-controls", list.id);
  input.setAttribute("autocomplete", "off");
  input.after(list);
  setOpen(false);
}
