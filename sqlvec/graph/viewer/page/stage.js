// Draws the scene, and turns the pointer's movements into zooms, drags and clicks.
import { labelledAt, showLabels } from "./labels.js";
import { colourOf, isVisible, moveTo, scene, visibleEdges, visibleNodes } from "./scene.js";

const EDGES_IN_MOTION = 2500; // more are drawn only once the picture rests
const MOST_NAMED_EDGES = 24;

const canvas = document.querySelector("canvas");
const surface = d3.select(canvas);
const pen = canvas.getContext("2d");
let camera = d3.zoomIdentity;
let width = canvas.clientWidth;
let height = canvas.clientHeight;
let hovered;
let followed = null; // gives the nodes to keep in view, until the user takes the camera
let frame = 0;
let rest = 0;

const onScreen = (node) => camera.apply([node.x, node.y]);
const radiusOf = (node) => node.radius * Math.min(Math.max(camera.k ** 0.6, 0.25), 1.4);

export function redraw() {
  frame ||= requestAnimationFrame(() => {
    if (followed) aim(followed());
    frame = 0;
    draw(EDGES_IN_MOTION);
  });
}

function draw(mostEdges) {
  const theme = getComputedStyle(canvas);
  const [paper, grey, accent] = ["--paper", "--edge", "--accent"].map((name) => theme.getPropertyValue(name));
  const { spotlight, selected } = scene;
  const nodes = visibleNodes().filter((node) => {
    [node.left, node.top] = onScreen(node);
    return node.left > -20 && node.left < width + 20 && node.top > -20 && node.top < height + 20;
  });
  const edges = visibleEdges();
  const stride = Math.ceil(edges.length / mostEdges) || 1;
  clearTimeout(rest);
  if (stride > 1 && !scene.isSettling) rest = setTimeout(draw, 250, Infinity);

  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.globalAlpha = (spotlight ? 0.4 : 1) * (edges.length > 1500 ? 0.3 : 0.55);
  // Lines of one device pixel are many times quicker to draw than wider ones.
  strokeEdges(edges.filter((_, i) => i % stride === 0), grey, 1 / devicePixelRatio);
  pen.globalAlpha = spotlight ? 0.25 : 1;
  fillNodes(nodes);

  const lit = spotlight ? nodes.filter((node) => spotlight.nodes.has(node)) : nodes;
  const litEdges = [...new Set([...(spotlight?.edges ?? []), ...(hovered?.edges ?? [])])]
    .filter(({ source, target }) => source !== target && isVisible(source) && isVisible(target));
  const isHub = litEdges.length > 100;
  pen.globalAlpha = isHub ? 0.3 : 0.8;
  strokeEdges(litEdges, accent, isHub ? 1 / devicePixelRatio : 1.5);
  if (!isHub) fillArrowheads(litEdges, accent);
  pen.globalAlpha = 1;
  if (spotlight) fillNodes(lit, paper);
  const marked = [...new Set([hovered, selected])].filter((node) => nodes.includes(node));
  fillNodes(marked, accent);

  lit.sort((a, b) => (b === selected) - (a === selected) || b.degree - a.degree);
  const named = litEdges.length <= MOST_NAMED_EDGES ? litEdges : [];
  const labels = [...lit.map(nameLabel), ...named.flatMap(relationLabel)];
  showLabels(labels, spotlight || nodes.length < 100 ? 2 : 9, marked.includes(hovered) && nameLabel(hovered));
}

function nameLabel(node) {
  const kind = node === scene.selected ? "name chosen" : "name";
  return { text: node.name, x: node.left, y: node.top, radius: radiusOf(node), kind, node };
}

function relationLabel({ source, relation, target }) {
  const [across, down] = [target.left - source.left, target.top - source.top];
  if (Math.hypot(across, down) < 110) return [];
  return { text: relation, x: source.left + across / 2, y: source.top + down / 2, kind: "relation" };
}

function strokeEdges(edges, colour, lineWidth) {
  Object.assign(pen, { strokeStyle: colour, lineWidth }).beginPath();
  for (const { source, target } of edges) {
    pen.moveTo(source.left, source.top);
    pen.lineTo(target.left, target.top);
  }
  pen.stroke();
}

function fillArrowheads(edges, colour) {
  pen.fillStyle = colour;
  for (const { source, target } of edges) {
    const angle = Math.atan2(source.top - target.top, source.left - target.left);
    const from = ([x, y], distance, turn) =>
      [x + distance * Math.cos(angle + turn), y + distance * Math.sin(angle + turn)];
    const tip = from([target.left, target.top], radiusOf(target) + 1, 0);
    pen.beginPath();
    for (const corner of [tip, from(tip, 9, 0.4), from(tip, 9, -0.4)]) pen.lineTo(...corner);
    pen.fill();
  }
}

function fillNodes(nodes, outline) {
  for (const node of nodes) {
    pen.fillStyle = colourOf(node.type);
    pen.beginPath();
    pen.arc(node.left, node.top, radiusOf(node), 0, 2 * Math.PI);
    if (outline) Object.assign(pen, { strokeStyle: outline, lineWidth: 3 }).stroke();
    pen.fill();
  }
}

function nodeAt([x, y]) {
  const nodes = visibleNodes();
  const gaps = nodes.map((node) => {
    const [left, top] = onScreen(node);
    return Math.hypot(left - x, top - y) - radiusOf(node);
  });
  const nearest = d3.scan(gaps);
  return labelledAt(x, y) ?? (gaps[nearest] < 5 ? nodes[nearest] : undefined);
}

const zoom = d3.zoom().scaleExtent([0.02, 10]).clickDistance(4).on("zoom", () => {
  camera = d3.event.transform;
  if (d3.event.sourceEvent) followed = null;
  redraw();
});

function aim(nodes) {
  if (!nodes.length) return;
  const [left, right] = d3.extent(nodes, (node) => node.x);
  const [top, bottom] = d3.extent(nodes, (node) => node.y);
  const fitting = Math.min((width - 170) / (right - left + 1), (height - 160) / (bottom - top + 1), 2);
  const middle = d3.zoomIdentity.translate(width / 2, height / 2).scale(Math.max(fitting, 0.02));
  surface.call(zoom.transform, middle.translate(-(left + right) / 2, -(top + bottom) / 2));
}

// Keeps the nodes that `nodesOf()` gives in view as they settle. Null leaves the camera where it is.
export function follow(nodesOf) {
  followed = nodesOf;
  redraw();
}

export function zoomBy(factor) {
  followed = null;
  surface.call(zoom.scaleBy, factor);
}

export function onClick(listener) {
  surface.on("click", () => listener(nodeAt(d3.mouse(canvas))));
}

function hover(node) {
  if (node === hovered) return;
  hovered = node;
  canvas.classList.toggle("pointing", Boolean(node));
  canvas.title = node ? `${node.name} (${node.type})` : "";
  redraw();
}

const drag = d3.drag().container(canvas).clickDistance(4)
  .subject(() => {
    const node = nodeAt([d3.event.x, d3.event.y]);
    return node && { node, x: onScreen(node)[0], y: onScreen(node)[1] };
  })
  .on("drag", () => {
    moveTo(d3.event.subject.node, ...camera.invert([d3.event.x, d3.event.y]));
    follow(null);
  });

surface.call(drag).call(zoom).on("dblclick.zoom", null)
  .on("mousemove", () => hover(nodeAt(d3.mouse(canvas))))
  .on("mouseleave", () => hover(undefined));

new ResizeObserver(() => {
  [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  redraw();
}).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
