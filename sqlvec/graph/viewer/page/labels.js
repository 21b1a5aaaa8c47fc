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
    measured.set(whole, { text, height: HEIGHT, width: ruler.measureText(text).width + 6 });
  }
  return measured.get(whole);
}

const overlap = (a, b, gap) =>
  a.left < b.left + b.width + gap && b.left < a.left + a.width + gap &&
  a.top < b.top + b.height + gap && b.top < a.top + a.height + gap;

function placesFor({ text, x, y, radius, kind, node }) {
  const size = measure(text);
  const left = Math.round(x - size.width / 2);
  const drops = node ? [radius + 2, -radius - 2 - HEIGHT] : [-HEIGHT / 2];
  return drops.map((drop) => ({ ...size, left, top: Math.round(y + drop), kind, node }));
}

// Shows as many of `wanted` as have room, in order. The label of the node under the pointer,
// `pointed`, goes on top if it has none, so that no label moves away from a click.
export function showLabels(wanted, gap, pointed) {
  placed = [];
  const discs = []; // of the nodes labelled so far, which a later label must not cover
  const isFree = (place) =>
    !placed.some((other) => overlap(place, other, gap)) && !discs.some((disc) => overlap(place, disc, -1));
  for (const label of wanted) {
    if (placed.length === MOST) break;
    const place = placesFor(label).find(isFree);
    if (!place) continue;
    placed.push(place);
    const { x, y, radius } = label;
    if (radius) discs.push({ left: x - radius, top: y - radius, width: 2 * radius, height: 2 * radius });
  }
  const isMissing = pointed && !placed.some(({ node }) => node === pointed.node);
  const tip = isMissing ? [{ ...placesFor(pointed)[0], kind: "tip" }] : [];
  const spans = d3.select(layer).selectAll("span").data([...placed, ...tip]);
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
