// What the explorer's parts share. Text from the model only ever becomes text nodes.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, attributes = {}, ...children) {
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null && child !== undefined));
  return node;
}

export const nameOf = (item) => String(item.name ?? item.item);
export const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

// GET a route, or POST a body to it. Routes are relative, so that a proxy may add a prefix.
export async function ask(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const url = new URL(route, location.origin + location.pathname);
  const response = await fetch(url, body && { ...post, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = JSON.parse(await response.text(), exactIds);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// A JavaScript number would round an id past 2^53.
function exactIds(key, value, context) {
  const isId = (key === "item" || key === "user") && typeof value === "number";
  return isId ? (context?.source ?? String(value)) : value;
}

export function complain(error) {
  $("#problem").textContent = error?.message ?? "";
  $("#problem").hidden = !error;
}

// Answers can overtake each other, so show only that of the latest question.
export function latestOnly(question, show) {
  let latest = 0;
  return async () => {
    const turn = ++latest;
    try {
      const answer = await question();
      if (turn === latest) show(answer);
    } catch (error) {
      if (turn === latest) complain(error);
    }
  };
}
