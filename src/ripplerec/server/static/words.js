// Names and numbers, as people read them.

export const nameOf = (item) => String(item.name ?? item.item);
export const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });
export const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
export const counted = (number, one, many = `${one}s`) =>
  `${whole(number)} ${number === 1 ? one : many}`;

// A name from the rules file, such as for_you, as a title.
export const titled = (name) => name.replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase());
