// Building the page. Text from the model only ever becomes text nodes.

const DOUBLE_PRESS = { milliseconds: 400, pixels: 8 };

export const $ = (selector) => document.querySelector(selector);

// Children that are null or false are left out.
export function element(tag, attributes = {}, ...children) {
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, children) {
  node.replaceChildren(...children.filter((child) => (child ?? false) !== false));
  return node;
}

export const note = (...children) => element("p", { class: "note" }, ...children);

export const heading = (title, aside) =>
  element(
    "div",
    { class: "heading" },
    element("h2", { tabindex: -1 }, title),
    aside && note(aside),
  );

let lastPress = { timeStamp: -Infinity };

// A button that another will replace, under the same finger. So that the second half of a
// double-click does not press that one too, it ignores repeated clicks and a held key.
export function singlePressButton(attributes, text, action) {
  function onclick(press) {
    const isDoubleTap =
      press.detail === 1 &&
      press.timeStamp - lastPress.timeStamp < DOUBLE_PRESS.milliseconds &&
      Math.hypot(press.x - lastPress.x, press.y - lastPress.y) < DOUBLE_PRESS.pixels;
    if (press.detail > 1 || isDoubleTap) return;
    lastPress = press;
    action();
  }
  const onkeydown = (key) => key.repeat && key.key === "Enter" && key.preventDefault();
  return element("button", { ...attributes, onclick, onkeydown }, text);
}
