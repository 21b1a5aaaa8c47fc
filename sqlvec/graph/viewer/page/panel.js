// The side panel's pieces. Stored text only ever becomes text nodes.
import { colourOf, otherEnd } from "./scene.js";

const FIRST_LINKS = 8;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const heading = (text) => element("h3", {}, text);
export const note = (...text) => element("small", {}, ...text);
export const link = (text, onclick) => element("button", { className: "link", onclick }, text);
const arrow = (relation, isForward) => (isForward ? ` ${relation} → ` : ` ← ${relation} `);

function dot(type) {
  const made = element("span", { className: "dot" });
  made.style.background = colourOf(type);
  return made;
}

export function typeFilter(type, count, checked, onToggle) {
  const box = element("input", { type: "checkbox", checked, onchange: () => onToggle(box.checked) });
  box.style.accentColor = colourOf(type);
  return element("label", {}, box, type, note(count?.toLocaleString("en")));
}

export function matchList(matches, visit) {
  const row = (match) => element("button", { className: "match", onclick: () => visit(match) },
    dot(match.type),
    element("span", {}, match.name, match.alias !== match.name && note(` ${match.alias}`)),
    note(match.type));
  return [heading(matches.length ? "Entities" : "No entity has a name like that"), ...matches.map(row)];
}

// Each hit has `edges`: the one that leads to each step of its path after the first.
export function hitList(question, hits, { visit, point }) {
  const pathOf = ({ path, edges }) => path.flatMap((step, i) => [
    i > 0 && arrow(step.relation, edges[i - 1]?.target.id === step.id),
    link(step.name, () => visit(step)),
  ]);
  const item = (hit, i) => {
    const onclick = () => { title.ariaExpanded = made.classList.toggle("open"); };
    const title = element("button", { className: "link title", ariaExpanded: false, onclick },
      `${i + 1}. ${hit.title}`, note(`distance ${hit.distance.toFixed(2)}`));
    const made = element("li", { className: "hit" }, title,
      element("p", { className: "path" }, hit.path.length ? pathOf(hit) : "by similarity alone"),
      element("p", { className: "text", dir: "auto" }, hit.text),
      element("small", { className: "source" }, hit.source));
    d3.select(made).on("mouseenter focusin", () => point([hit])).on("mouseleave focusout", () => point(hits));
    return made;
  };
  if (!hits.length) return [heading("The graph has no passages")];
  return [
    element("p", { className: "question", dir: "auto" }, question),
    heading(counted(hits.length, "passage")),
    element("ol", {}, hits.map(item)),
  ];
}

export function entityHeading(node, aliases = []) {
  const others = aliases.filter((alias) => alias !== node.name);
  return [
    element("h2", { dir: "auto" }, node.name),
    element("p", {}, dot(node.type), note(` ${node.type}`, others.length && ` · also ${others.join(", ")}`)),
  ];
}

export function linkList(node, visit) {
  const row = (edge) => {
    const other = otherEnd(edge, node);
    return element("li", {}, note(arrow(edge.relation, edge.source === node)), link(other.name, () => visit(other)));
  };
  const list = element("ul", { className: "links" }, node.edges.slice(0, FIRST_LINKS).map(row));
  if (node.edges.length > FIRST_LINKS) {
    list.append(element("li", {}, link("List them all", () => list.replaceChildren(...node.edges.map(row)))));
  }
  return [heading(`${counted(node.edges.length, "link")} in the picture`), list];
}

export function passageList(passages, names) {
  const escaped = names.filter(Boolean).sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const anyName = new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|")})(?![\\p{L}\\p{N}])`, "u");
  const marked = (text) => text.split(anyName).map((part, i) => (i % 2 ? element("mark", {}, part) : part));
  const item = ({ title, source, text }) => element("article", { className: "passage" },
    element("b", {}, title), source !== title && note(source), element("p", { dir: "auto" }, marked(text)));
  return [heading(passages.length ? "Source text" : "No text mentions it"), ...passages.map(item)];
}
