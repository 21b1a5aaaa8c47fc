// A worker that runs D3's force simulation, so that the page never waits for it.
importScripts("d3.js");

const TICKS = 150;
const TICKS_PER_FRAME = 5;
const REACH = 400; // how far a newcomer feels what is already there
let timer;

onmessage = ({ data: { job, nodes, links } }) => {
  clearTimeout(timer);
  const free = nodes.filter((node) => node.fx === undefined);
  const isFirst = free.length === nodes.length;
  const ends = links.map(([source, target]) => ({ source: nodes[source], target: nodes[target] }));
  const linked = new Set(ends.flatMap(({ source, target }) => [source, target]));
  const seeds = d3.quadtree(free, (node) => node.x, (node) => node.y);
  const felt = nodes.filter((node) => linked.has(node) || seeds.find(node.x, node.y, REACH));
  const simulation = d3.forceSimulation(felt).stop()
    .alphaDecay(1 - 0.001 ** (1 / TICKS))
    .force("link", d3.forceLink(ends).distance(55))
    .force("charge", d3.forceManyBody().strength(-170).distanceMax(isFirst ? Infinity : REACH))
    .force("collide", d3.forceCollide((node) => node.radius + 7))
    // What no edge holds would drift off: to the middle at first, and later to where it was put.
    .force("x", d3.forceX((node) => (isFirst ? 0 : node.x)).strength(0.05))
    .force("y", d3.forceY((node) => (isFirst ? 0 : node.y)).strength(0.06));

  let ticks = 0;
  (function frame() {
    const due = performance.now() + 16;
    do simulation.tick();
    while (++ticks % TICKS_PER_FRAME);
    const isDone = ticks >= TICKS;
    postMessage({ job, isDone, places: Float64Array.from(free.flatMap(({ x, y }) => [x, y])) });
    if (!isDone) timer = setTimeout(frame, due - performance.now());
  })();
};
