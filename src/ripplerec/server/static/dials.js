// The controls of a list: novelty, variety, repeats and the filter.

import { $, element, fill } from "./dom.js";
import { change, onChange, shop, tried } from "./state.js";

const DIALS = ["novelty", "variety"];
const filter = $("#where");

// Awaits a request that carries the filter, and says beside the field what is wrong with it.
export async function filtered(request) {
  const { where } = tried;
  try {
    const answer = await request;
    if (where === tried.where) showProblem(null);
    return answer;
  } catch (error) {
    if (error.field !== "where") throw error;
    if (where === tried.where) showProblem(error.message);
    throw Object.assign(error, { pointer: "Put the filter right, or clear it, to see items." });
  }
}

function showProblem(message) {
  filter.setAttribute("aria-invalid", message !== null);
  const example = (where) =>
    element("button", { class: "example", onclick: () => useExample(where) }, where);
  const help = message && [
    element("p", {}, message.replace(/^where:?/, "The filter")),
    element("p", {}, "Write conditions like these, and join them with AND or OR:"),
    ...shop.example_filters.map(example),
  ];
  fill($("#where-problem"), help ?? []);
  if (help && document.activeElement === filter)
    $("#where-problem").scrollIntoView({ block: "nearest" });
}

function useExample(where) {
  change({ where });
  filter.focus();
}

onChange(() => {
  for (const dial of DIALS) {
    $(`#${dial}`).value = tried[dial];
    $(`#${dial}-value`).textContent = tried[dial].toFixed(2);
  }
  $("#repeats").checked = tried.repeats;
  if (document.activeElement !== filter) filter.value = tried.where;
  filter.placeholder = shop.example_filters?.[0] ?? "";
  if (!tried.where) showProblem(null);
});

for (const dial of DIALS) {
  $(`#${dial}`).addEventListener("input", ({ target }) => change({ [dial]: target.valueAsNumber }));
}
$("#repeats").addEventListener("input", ({ target }) => change({ repeats: target.checked }));
filter.addEventListener("change", () => change({ where: filter.value.trim() }));
