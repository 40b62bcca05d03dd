// Copying rows so that a spreadsheet reads text as text.

function spreadsheetCell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? String(value) : "";
  const text = value.replace(/[\t\r\n]+/g, " ");
  // A leading quote would open a quoted cell, and the other signs would start a formula.
  return /^\s*[=+\-@"]/.test(text) && !/^-[\d.]+$/.test(text) ? `'${text}` : text;
}

/** Whether the browser allowed it. */
async function copyRows(rows) {
  try {
    await navigator.clipboard.writeText(
      rows.map((row) => row.map(spreadsheetCell).join("\t")).join("\n"),
    );
    return true;
  } catch {
    return false;
  }
}
