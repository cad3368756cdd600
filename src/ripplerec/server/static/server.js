// Requests to the server, and the watch on whether it is there.

const HEARTBEAT_MS = 3000;
const RETRY_MS = 1000;
const TIMEOUT_MS = 60_000;
// The server neither logs a preview nor counts it in an experiment.
const HEADERS = { "Content-Type": "application/json", "Ripplerec-Preview": "true" };

// The server's own refusal, with the field of the request that is at fault.
class Refusal extends Error {
  constructor({ error, field }) {
    super(error);
    this.field = field;
  }
}

// No answer at all, or one from something other than the server.
class Outage extends Error {
  pointer = "This could not be loaded.";
}

// The token has changed since the browser asked for it.
export class SignedOut extends Outage {}

let trouble = null; // the latest Outage, until the page has recovered
let onTrouble = () => {};

// GET a route, or POST a body to it.
export async function ask(route, body) {
  try {
    return await answer(route, body);
  } catch (error) {
    if (error instanceof Outage) onTrouble((trouble = error));
    throw error;
  }
}

// A route with a query, in which a list repeats its name and null is left out.
export function withQuery(route, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  return `${route}?${new URLSearchParams(pairs)}`;
}

// Calls `load` at first, after any trouble, and when the server has a new model.
// `report` gets each trouble, and null once it is over. `describe` gets every answer.
export async function watch(load, report, describe) {
  onTrouble = report;
  let loaded;
  for (;;) {
    try {
      if (!document.hidden || loaded === undefined) {
        const info = await ask("info");
        describe(info);
        const fit = `${info.generation} ${info.fitted_at}`;
        if (trouble || fit !== loaded) {
          trouble = null;
          await load();
          loaded = fit;
          report(trouble);
        }
      }
    } catch (error) {
      report((trouble = error));
    }
    if (trouble instanceof SignedOut) return; // Only a reload makes the browser ask again.
    await new Promise((resume) => setTimeout(resume, trouble ? RETRY_MS : HEARTBEAT_MS));
  }
}

async function answer(route, body) {
  // Routes are relative, so that a proxy may add a prefix.
  const url = new URL(route, location.origin + location.pathname);
  const request = { headers: HEADERS, signal: AbortSignal.timeout(TIMEOUT_MS) };
  if (body) Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  let response, content;
  try {
    response = await fetch(url, request);
    content = JSON.parse(await response.text(), exactIds);
  } catch {
    content = null;
  }
  if (response?.status === 401) throw new SignedOut("The server no longer takes this token.");
  if (response?.ok && content) return content;
  if (content?.error && content.field !== undefined && response.status !== 503) {
    throw new Refusal(content);
  }
  if (response?.status === 413 || response?.status === 414) {
    throw new Error("A proxy finds this request too long. Take some items out of the basket.");
  }
  throw new Outage(outage(response, content));
}

function outage(response, content) {
  if (!response) return "The server does not answer. Check that ripplerec serve is running.";
  if (content?.field !== undefined) return content.error;
  return (
    `A proxy answered with status ${response.status} in place of the server. ` +
    "Check that ripplerec serve is running behind it."
  );
}

// A JavaScript number would round an id past 2^53.
function exactIds(key, value, context) {
  const isId = (key === "item" || key === "user") && typeof value === "number";
  return isId ? (context?.source ?? String(value)) : value;
}
