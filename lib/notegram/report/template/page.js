const collator = new Intl.Collator(undefined, { numeric: true });

// A value sorts by the number that it begins with, as in "−1,234.5 (3 to 4)" or "<1%".
function parseLeadingNumber(text) {
  return parseFloat(text.replace(/[,<>]/g, "").replace(/−/g, "-").replace("∞", "Infinity"));
}

function sortByColumn(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const isText = header.classList.contains("text");
  const entries = [...body.rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, number: isText ? NaN : parseLeadingNumber(text) };
  });
  const compareEntries = (a, b) => a.number - b.number || collator.compare(a.text, b.text);
  entries.sort((a, b) => !a.text - !b.text || sign * compareEntries(a, b)); // empty cells stay last
  body.append(...entries.map((entry) => entry.row));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const header of document.querySelectorAll(".sortable th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortByColumn(header));
  header.append(button);
}
