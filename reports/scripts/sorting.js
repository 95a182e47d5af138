// A click on a heading sorts its table, and another reverses it. Empty cells stay last.

const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  if (!cell.classList.contains("n")) return cell.textContent || null;
  const value = parseFloat(cell.textContent.replaceAll(",", ""));
  return Number.isNaN(value) ? null : value;
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of heading.parentElement.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => ({ row, key: sortKey(row.cells[heading.cellIndex]) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  // Moving thousands of rows within a table is much slower than filling an empty one.
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

function makeSortable(table) {
  if (table.tBodies[0].rows.length < 2) return;
  for (const heading of table.tHead.rows[0].cells) {
    if (!heading.textContent) continue;
    heading.replaceChildren(element("button", { type: "button" }, heading.textContent));
    heading.addEventListener("click", () => sortBy(heading));
  }
}

document.querySelectorAll("table:not(#head)").forEach(makeSortable);
