// Each map is one stop for Tab, and the arrow keys move within it.

const cellsOf = (map) => [...map.querySelectorAll("[data-part]")];

export function oneStopEach() {
  for (const map of document.querySelectorAll(".map")) {
    const cells = cellsOf(map);
    const stop = [":focus", "[aria-current]", "[tabindex='0']"].map((each) => map.querySelector(each)).find(Boolean);
    for (const cell of cells) {
      const index = cell === (stop ?? cells[0]) ? "0" : "-1";
      if (cell.getAttribute("tabindex") !== index) cell.setAttribute("tabindex", index);
    }
  }
}

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Neighbours are found by their position on screen, since the layout depends on the window's width.
function neighbour(cells, from, [dx, dy]) {
  const start = from.getBoundingClientRect();
  let [nearest, least] = [null, Infinity];
  for (const cell of cells) {
    const box = cell.getBoundingClientRect();
    const [x, y] = [box.left - start.left, box.top - start.top];
    const [ahead, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
    if (ahead > 2 && (dy || aside < start.height / 2) && ahead + 4 * aside < least) {
      [nearest, least] = [cell, ahead + 4 * aside];
    }
  }
  return nearest ?? cells[cells.indexOf(from) + dx];
}

document.addEventListener("keydown", (event) => {
  const map = event.target.closest(".map");
  if (!map || event.altKey || event.ctrlKey || event.metaKey) return;
  const cells = cellsOf(map);
  const direction = DIRECTIONS[event.key];
  const to = direction ? neighbour(cells, event.target, direction) : { Home: cells[0], End: cells.at(-1) }[event.key];
  if (!to) return;
  event.preventDefault();
  to.focus();
  oneStopEach();
});
