// Labels are HTML above the canvas, so zooming moves them and never scales them.

const HEIGHT = 16;
const LONGEST = 36; // characters
const MOST = 90;

const layer = document.querySelector("#labels");
const ruler = document.createElement("canvas").getContext("2d");
const { fontSize, fontFamily } = getComputedStyle(layer);
ruler.font = `${fontSize} ${fontFamily}`;
const measured = new Map();
let placed = [];

function measure(whole) {
  if (!measured.has(whole)) {
    const letters = [...whole.slice(0, 4 * LONGEST)];
    const text = letters.length > LONGEST ? letters.slice(0, LONGEST - 1).join("") + "…" : whole;
    measured.set(whole, { text, width: ruler.measureText(text).width + 6 });
  }
  return measured.get(whole);
}

const overlap = (a, b, gap) =>
  a.left < b.left + b.width + gap && b.left < a.left + a.width + gap && Math.abs(a.top - b.top) < HEIGHT + gap;

// Shows as many of `wanted`, which are {text, x, y, clearance, kind, node}, as have room, in order.
export function showLabels(wanted, gap) {
  placed = [];
  for (const label of wanted) {
    if (placed.length === MOST) break;
    const { text, width } = measure(label.text);
    const left = Math.round(label.x - width / 2);
    const tops = label.node ? [label.clearance, -label.clearance - HEIGHT] : [-HEIGHT / 2];
    const box = tops
      .map((top) => ({ left, top: Math.round(label.y + top), width }))
      .find((box) => !placed.some((other) => overlap(box, other, gap)));
    if (box) placed.push({ ...label, ...box, text });
  }
  const spans = d3.select(layer).selectAll("span").data(placed);
  spans.exit().remove();
  spans.enter().append("span").merge(spans)
    .attr("class", (label) => label.kind)
    .style("transform", (label) => `translate(${label.left}px, ${label.top}px)`)
    .filter((label, i, all) => all[i].textContent !== label.text)
    .text((label) => label.text);
}

export function labelledAt(x, y) {
  const covers = ({ left, top, width }) => x >= left && x < left + width && y >= top && y < top + HEIGHT;
  return placed.find(covers)?.node;
}
