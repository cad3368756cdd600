// The view of what the served lists have brought: each experiment's verdict, and then the counts.

import { $, element, heading, note } from "./dom.js";
import { panel } from "./panel.js";
import { ask } from "./server.js";
import { figure, titled, whole } from "./words.js";

const GAP = "–";
const TONES = { better: "good", worse: "bad", "sample-ratio mismatch": "caution" };
const CREDIT =
  "A click or a purchase counts here if it is credited to a list that showed its item.";
const LIFT =
  "The lift compares all purchases per user with the control's, credited to a list or not. " +
  "The bar is its interval: there is a winner only once that is clear of the line at zero.";

const percent = (lift) => `${lift < 0 ? "" : "+"}${(100 * lift).toFixed(1)}%`;
const DAYS = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" });
const money = (sum) =>
  sum.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const shelfName = (shelf) => (shelf.startsWith("/") ? shelf : titled(shelf));

export const showResults = panel($("#results"), async () => {
  const { rows, experiments, start, end, notes } = await ask("results");
  const period = start && DAYS.formatRange(new Date(start), new Date(end));
  const counts = rows.length ? [countsTable(rows), note(CREDIT)] : [];
  return [
    ...experiments.map((each) => experiment(each, rows)),
    box(
      heading("Lists served", period),
      ...counts,
      ...notes.map((text) => note(text.replaceAll("`", ""))),
    ),
  ];
});

const box = (...children) => element("div", { class: "box findings" }, ...children);

function experiment({ name, shelf, verdict, warnings }, allRows) {
  const rows = allRows.filter((row) => row.experiment === name);
  const ends = rows.flatMap(({ low, high }) => [low ?? 0, high ?? 0]);
  const reach = Math.max(...ends.map(Math.abs));
  const columns = {
    Variant: (row) => row.variant,
    Users: (row) => whole(row.users),
    "Purchases per user": (row) => figure(row.purchases_per_user ?? 0),
    Lift: (row) => (row.lift === null ? GAP : percent(row.lift)),
    Interval: (row) => (row.low === null || row.high === null ? GAP : interval(row, reach)),
    Verdict: (row) => element("span", { class: `badge ${TONES[row.verdict] ?? ""}` }, row.verdict),
  };
  return box(
    heading(`Experiment: ${titled(name)}`, `On the shelf ${shelfName(shelf)}`),
    element("p", { class: "verdict" }, verdict),
    ...warnings.map((warning) => element("p", { class: "notice" }, warning)),
    ...(rows.length ? [table(columns, rows), note(LIFT)] : []),
  );
}

// A bar from low to high, on a scale from -reach to reach.
function interval({ low, lift, high, verdict }, reach) {
  const at = (value) => 50 + (50 * value) / reach;
  const range = { left: `${at(low)}%`, width: `${at(high) - at(low)}%` };
  return element(
    "span",
    { class: `interval ${TONES[verdict] ?? ""}` },
    `${percent(low)} to ${percent(high)}`,
    element(
      "span",
      { class: "scale" },
      element("span", { class: "range", style: range }),
      element("span", { class: "point", style: { left: `${at(lift)}%` } }),
    ),
  );
}

function countsTable(rows) {
  const count = (name) => (row) => whole(row[name]);
  const variant = (row) =>
    row.variant && element("small", {}, ` ${row.experiment}: ${row.variant}`);
  const columns = {
    Shelf: (row) => element("span", {}, shelfName(row.shelf), variant(row)),
    Users: count("users"),
    Lists: count("lists"),
    Clicks: count("clicks"),
    Purchases: count("purchases"),
    Revenue: (row) => money(row.revenue),
  };
  return table(columns, rows);
}

// `columns` maps each title to what a row shows under it. The first column names the row.
function table(columns, rows) {
  const [[, name], ...rest] = Object.entries(columns);
  const titles = Object.keys(columns).map((title) => element("th", { scope: "col" }, title));
  const line = (row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name(row)),
      ...rest.map(([title, cell]) => element("td", { "data-title": title }, cell(row))),
    );
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...titles)),
    element("tbody", {}, ...rows.map(line)),
  );
}
