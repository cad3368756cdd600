// Names and numbers, as people read them.

export const nameOf = (item) => String(item.label ?? item.name ?? item.item);
export const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });
export const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
export const counted = (number, one, many = `${one}s`) =>
  `${whole(number)} ${number === 1 ? one : many}`;

// The same items, where those that share a name are told apart by their ids.
export function toldApart(items) {
  const hasTwin = (item) => items.some((other) => other !== item && nameOf(other) === nameOf(item));
  return items.map((item) =>
    hasTwin(item) ? { ...item, label: `${nameOf(item)} (${item.item})` } : item,
  );
}

// A name from the rules file, such as for_you, as a title.
export const titled = (name) => name.replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase());
