// What is shown, and where. An entity that has its place keeps it, unless it is dragged.

export const scene = {
  nodes: new Map(), // by id
  edges: [],
  hiddenTypes: new Set(),
  selected: null,
  spotlight: null, // {nodes, edges}: sets to pick out, while the rest fades
  isSettling: false,
  onMove() {},
};

const PALETTE = ["#4c7fe0", "#ee9b2f", "#2fa98c", "#dd5c6b", "#9670dd", "#3fb3d4", "#a0a832", "#d873bb"];
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const colours = new Map();

export function colourOf(type) {
  const count = colours.size;
  if (!colours.has(type)) {
    colours.set(type, PALETTE[count] ?? `hsl(${count * GOLDEN_ANGLE}rad 45% 52%)`);
  }
  return colours.get(type);
}

export const isVisible = (node) => !scene.hiddenTypes.has(node.type);
export const visibleNodes = () => [...scene.nodes.values()].filter(isVisible);
export const visibleEdges = () => scene.edges.filter((e) => isVisible(e.source) && isVisible(e.target));
export const otherEnd = (edge, node) => (edge.source === node ? edge.target : edge.source);

export function neighbourhood(node) {
  const nodes = new Set([node, ...node.edges.map((edge) => otherEnd(edge, node))]);
  return { nodes, edges: new Set(node.edges) };
}

export function clear() {
  Object.assign(scene, { nodes: new Map(), edges: [], selected: null, spotlight: null });
  layOut([]);
}

// Takes in what the server says the page lacks, and finds places for it.
export function add({ nodes, edges }) {
  if (!nodes.length) return;
  const rim = d3.max([...scene.nodes.values()], (node) => Math.hypot(node.x, node.y));
  for (const node of nodes) {
    Object.assign(node, { edges: [], radius: Math.min(3.5 + Math.sqrt(node.degree), 15) });
    scene.nodes.set(node.id, node);
  }
  for (const [from, relation, to] of edges) {
    const edge = { source: scene.nodes.get(from), relation, target: scene.nodes.get(to) };
    scene.edges.push(edge);
    for (const end of new Set([edge.source, edge.target])) end.edges.push(edge);
  }
  if (rim === undefined) nodes.forEach((node, i) => put(node, { x: 0, y: 0 }, 14 * Math.sqrt(i), i));
  else putBesideNeighbours(nodes, rim);
  layOut(nodes);
}

function put(node, centre, distance, turn) {
  node.x = centre.x + distance * Math.cos(turn * GOLDEN_ANGLE);
  node.y = centre.y + distance * Math.sin(turn * GOLDEN_ANGLE);
}

function putBesideNeighbours(nodes, rim) {
  const waiting = new Set(nodes);
  const anchorOf = (node) => node.edges.map((e) => otherEnd(e, node)).find((n) => !waiting.has(n));
  while (waiting.size) {
    const node = [...waiting].find(anchorOf) ?? [...waiting][0];
    const anchor = anchorOf(node);
    put(node, anchor ?? { x: 0, y: 0 }, anchor ? 40 : rim + 90, scene.nodes.size - waiting.size);
    waiting.delete(node);
  }
}

const worker = new Worker("layout.js");
let job = 0;
let moving = new Map(); // each node's place in the worker's reports

function layOut(newcomers) {
  moving = new Map(newcomers.map((node, i) => [node, i]));
  scene.isSettling = moving.size > 0;
  job++;
  if (!scene.isSettling) return;
  const all = [...scene.nodes.values()];
  const index = new Map(all.map((node, i) => [node, i]));
  const nodes = all.map((node) => {
    const { x, y, radius } = node;
    return moving.has(node) ? { x, y, radius } : { x, y, radius, fx: x, fy: y };
  });
  const links = scene.edges
    .filter(({ source, target }) => source !== target && (moving.has(source) || moving.has(target)))
    .map(({ source, target }) => [index.get(source), index.get(target)]);
  worker.postMessage({ job, nodes, links });
}

worker.onmessage = ({ data }) => {
  if (data.job !== job) return;
  for (const [node, i] of moving) [node.x, node.y] = data.places.subarray(2 * i, 2 * i + 2);
  scene.isSettling = !data.isDone;
  scene.onMove();
};

export function moveTo(node, x, y) {
  moving.delete(node);
  Object.assign(node, { x, y });
}
