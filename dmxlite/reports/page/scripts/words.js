// Pieces of sentences.

const strong = (text) => h("b", text);
const inDays = (days) => `${number(days)} ${days === 1 ? "day" : "days"}`;
const quoted = (text) => `“${text}”`;

function counted(count, noun, plural = `${noun}s`) {
  return `${whole(count)} ${Math.round(count) === 1 ? noun : plural}`;
}

/** `A, B and C`, of texts or elements. */
const listed = (parts) =>
  parts.map((part, index) => [index > 0 && (index < parts.length - 1 ? ", " : " and "), part]);

/** `Age < 40`, `Region = Europe` */
const condition = (name, value) =>
  /^(<|>=) /.test(value) ? `${name} ${value}` : `${name} = ${value}`;
