const table = document.getElementById("samples");
const rows = [...table.tBodies[0].rows];
const texts = new Map(rows.map(row => [row, [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase()]));

document.getElementById("search").addEventListener("input", event => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of rows) row.hidden = !words.every(word => texts.get(row).includes(word));
});

const collator = new Intl.Collator("en", { numeric: true });
for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const value = row => row.cells[heading.cellIndex].textContent;
    rows.sort((one, other) => sign * collator.compare(value(one), value(other)));
    table.tBodies[0].replaceChildren(...rows);
  });
}
