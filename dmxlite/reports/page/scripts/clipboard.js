// Copying rows so that a spreadsheet reads numbers as numbers, and text as text.

// A leading quote would open a quoted cell, and the other signs would start a formula.
const STARTS_FORMULA = /^\s*[=+\-@"]/;
// What a spreadsheet gives back unchanged.
const SURVIVES = /^(0|-?[1-9]\d{0,10}|\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?)$/;
// What it would take for a number, a date or a time: `007`, `1-2`, `1E5`, `Mar-1`, `3 pm`.
const WOULD_CONVERT =
  /^(?=.*\d)([\d\s.,:/%()$€£+-]|e(?=[\d+-])|[ap]m?\b|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b|(march|sept?|oct|dec)(?=\d))+$/i;
// The Text format, as Excel and as LibreOffice mark it.
const AS_TEXT = ` style="mso-number-format:'\\@'" sdnum="1033;0;@"`;

/** A cell as plain text and as HTML. */
function copiedCell(value) {
  if (typeof value !== "string") {
    const text = Number.isFinite(value) ? exact(value) : "";
    return [text, `<td>${text}</td>`];
  }
  const text = value.replace(/[\t\r\n]+/g, " ");
  if (SURVIVES.test(text)) return [text, `<td>${text}</td>`];
  const safe = STARTS_FORMULA.test(text) ? `'${text}` : text;
  return [WOULD_CONVERT.test(safe) ? `'${safe}` : safe, `<td${AS_TEXT}>${inert(safe)}</td>`];
}

/** Whether the browser allowed it. The newer clipboard API is absent from pages served by HTTP. */
function copyRows(rows) {
  const cells = rows.map((row) => row.map(copiedCell));
  function fillClipboard(event) {
    const lines = cells.map((row) => row.map(([text]) => text).join("\t"));
    const markup = cells.map((row) => `<tr>${row.map(([, html]) => html).join("")}</tr>`);
    event.clipboardData.setData("text/plain", lines.join("\n"));
    event.clipboardData.setData(
      "text/html",
      `<meta charset="utf-8"><table>${markup.join("")}</table>`,
    );
    event.preventDefault();
  }
  document.addEventListener("copy", fillClipboard);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fillClipboard);
  return isCopied;
}
