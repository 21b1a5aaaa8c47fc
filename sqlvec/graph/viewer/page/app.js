// What each of the user's actions does.
import * as panel from "./panel.js";
import { add, clear, isVisible, neighbourhood, otherEnd, scene, visibleEdges, visibleNodes } from "./scene.js";
import { follow, onClick, redraw, zoomBy } from "./stage.js";

const PASSAGES = 10; // at first

const $ = (selector) => document.querySelector(selector);
const shown = () => [...scene.nodes.keys()];
let totals = new Map(); // the entities of each type in the whole graph
let paths = null; // the spotlight of the question whose hits are listed
let listing = 0; // counts searches and questions, so that a late answer is dropped
let typing; // the timer after which a name is looked up
let pending = 0;
let growing = Promise.resolve();

async function request(name, body) {
  const options = { method: "POST", body: JSON.stringify(body), referrerPolicy: "same-origin" };
  const response = await fetch(name, options).catch(() => {
    throw new Error("The viewer does not answer. Is sqlvec view still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Requests that add to the scene take turns, since each says what the scene has.
function inTurn(work) {
  const done = growing.then(work);
  growing = done.catch(() => {});
  return done;
}

function action(work) {
  return async (...values) => {
    pending++;
    $("#problem").hidden = true;
    showBusy();
    try {
      await work(...values);
    } catch (error) {
      Object.assign($("#problem"), { hidden: false, textContent: error.message });
    }
    pending--;
    refresh();
  };
}

function showBusy() {
  $("main").ariaBusy = pending > 0 || scene.isSettling;
}

function refresh() {
  const hasResults = $("#results").hasChildNodes();
  $("#entity").hidden = !scene.selected;
  $("#results").hidden = Boolean(scene.selected) || !hasResults;
  $("#help").hidden = Boolean(scene.selected) || hasResults;
  scene.spotlight = scene.selected ? neighbourhood(scene.selected) : paths;
  const total = Math.max(d3.sum([...totals.values()]), scene.nodes.size);
  $("#status").textContent = `${visibleNodes().length.toLocaleString("en")} of ` +
    `${panel.counted(total, "entity", "entities")} · ${panel.counted(visibleEdges().length, "link")}`;
  showBusy();
  redraw();
}

function wantedTypes() {
  return scene.hiddenTypes.size ? [...totals.keys()].filter((type) => !scene.hiddenTypes.has(type)) : null;
}

function showTypes() {
  for (const { type } of scene.nodes.values()) if (!totals.has(type)) totals.set(type, undefined);
  $("#types").replaceChildren(...[...totals].map(([type, count]) =>
    panel.typeFilter(type, count, !scene.hiddenTypes.has(type), (isWanted) => {
      scene.hiddenTypes[isWanted ? "delete" : "add"](type);
      if (scene.selected && !isVisible(scene.selected)) scene.selected = null;
      follow(null);
      refresh();
    })));
}

function showResults(...children) {
  $("#results").replaceChildren(...children);
  scene.selected = paths = null;
  refresh();
}

const start = action(() => inTurn(async () => {
  const answer = await request("overview", { limit: $("#limit").value, types: wantedTypes() });
  totals = new Map(answer.types);
  clear();
  add(answer);
  showTypes();
  showResults();
  follow(visibleNodes);
}));

// Reads about an entity and brings in its neighbours. The camera moves only if `shouldTravel`.
const select = action(async ({ id, type }, shouldTravel) => {
  follow(null);
  scene.hiddenTypes.delete(type);
  const node = await inTurn(async () => {
    let answer;
    if (!scene.nodes.get(id)?.isComplete || scene.hiddenTypes.size) {
      answer = await request("expand", { id, shown: shown(), types: wantedTypes() });
      add(answer);
    }
    const node = scene.nodes.get(id);
    if (!node) throw new Error("That entity is no longer in the graph.");
    node.hasMore = answer?.has_more;
    node.isComplete ||= !node.hasMore && !scene.hiddenTypes.size;
    return node;
  });
  scene.selected = node;
  showTypes();
  showEntity(node);
  refresh();
  $("#entity").scrollTop = 0;
  if (shouldTravel) follow(() => [...neighbourhood(node).nodes].filter(isVisible));
  if (!node.text) await read(node, PASSAGES);
});
const visit = (entity) => select(entity, true);

const read = action(async (node, limit) => {
  node.text = await request("read", { id: node.id, limit });
  if (scene.selected === node) showEntity(node);
});

function showEntity(node) {
  const { text } = node;
  const button = (label, onclick) => panel.element("button", { onclick }, label);
  $("#entity").replaceChildren(...[
    $("#results").hasChildNodes() && panel.link("← Back to the results", stepBack),
    panel.entityHeading(node, text?.aliases),
    panel.linkList(node, visit),
    node.hasMore && button("Show more neighbours", () => select(node, false)),
    text && panel.passageList(text.passages, [node.name, ...text.aliases]),
    text?.has_more && button("Show more text", () => read(node, 4 * text.passages.length)),
  ].flat().filter(Boolean));
}

const find = action(async () => {
  const [name, mine] = [$("#name").value.trim(), ++listing];
  const answer = name && await request("find", { name });
  if (mine === listing) showResults(...(name ? panel.matchList(answer.matches, visitMatch) : []));
});

// The matches for the last keys may be still to come, and would take the entity's place.
function visitMatch(entity) {
  clearTimeout(typing);
  listing++;
  visit(entity);
}

function spotlightOn(hits) {
  const ids = hits.flatMap((hit) => [hit.id, ...hit.path.map((step) => step.id)]);
  return {
    nodes: new Set(ids.map((id) => scene.nodes.get(id)).filter(Boolean)),
    edges: new Set(hits.flatMap((hit) => hit.edges).filter(Boolean)),
  };
}

function edgesAlong(path) {
  return path.slice(1).map((step, i) => {
    const from = scene.nodes.get(path[i].id);
    return from.edges.find((edge) => otherEnd(edge, from).id === step.id && edge.relation === step.relation);
  });
}

const ask = action(async () => {
  const [question, mine] = [$("#question").value.trim(), ++listing];
  if (!question) return showResults();
  showResults(panel.heading("Searching…"));
  const hits = await inTurn(async () => {
    const answer = await request("ask", { question, shown: shown() });
    add(answer);
    return answer.hits.map((hit) => ({ ...hit, edges: edgesAlong(hit.path) }));
  }).finally(() => mine === listing && showResults());
  if (mine !== listing) return;
  const point = (some) => {
    if (!paths) return;
    paths = spotlightOn(some);
    refresh();
  };
  showResults(...panel.hitList(question, hits, { visit, point }));
  if (!hits.length) return;
  paths = spotlightOn(hits);
  const nodes = [...paths.nodes];
  for (const { type } of nodes) scene.hiddenTypes.delete(type);
  showTypes();
  follow(() => nodes);
});

function deselect() {
  scene.selected = null;
  refresh();
}

function stepBack() {
  if (scene.selected) return deselect();
  listing++;
  showResults();
}

$("#name").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(find, 150);
};
$("#finding").onsubmit = action(async (event) => {
  event.preventDefault();
  clearTimeout(typing);
  await find();
  $(".match")?.click();
});
$("#asking").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
$("#limit").onchange = $("#reset").onclick = start;
$("#fit").onclick = () => follow(visibleNodes);
$("#in").onclick = () => zoomBy(1.6);
$("#out").onclick = () => zoomBy(1 / 1.6);
onClick((node) => (node ? select(node, false) : deselect()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.preventDefault(); // which would also empty the search box, and so drop its results
    stepBack();
  } else if (event.key === "/" && !event.target.matches("form input")) {
    event.preventDefault();
    $("#name").select();
  }
});
scene.onMove = () => {
  showBusy();
  redraw();
};
start();
