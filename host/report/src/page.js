// Search, zoom and details for the page of a plan. Text from the plan is only ever added as text nodes.

/**
 * @typedef {{rule: string, reason: string, source: string | null}} Why
 * @typedef {{step: number, gate: string, strength: string, why: Why}} Link
 * @typedef {{at: string, kind: string, message: string}} StepEvent
 * @typedef {{id: string, action: string, source: string | null, note: Why | null, losses: string[],
 *   after: Link[], readyAfter: Link[], events: StepEvent[]}} Step
 * @typedef {{steps: Step[], dropped: {waiting: string, awaited: string, why: Why}[],
 *   findings: {id: string, why: Why}[]}} Details
 */

const MOST_LISTED = 200;
const MARGIN = 24;
const READABLE_SCALE = 0.8;

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} selector @returns {SVGGraphicsElement[]} */
const all = (selector) => /** @type {SVGGraphicsElement[]} */ ([...document.querySelectorAll(selector)]);

/** @type {Details} */
const { steps, dropped, findings } = JSON.parse(byId("data").textContent ?? "");
const [graph, scene] = all("#graph, #scene");
const search = /** @type {HTMLInputElement} */ (byId("search"));
const [shownSteps, edges] = [all(".step"), all(".edge")];

/** For each step, the links that wait for it, each naming the step that waits. @type {Link[][]} */
const followers = steps.map(() => []);
steps.forEach((step, waiting) => {
  for (const link of [...step.after, ...step.readyAfter]) followers[link.step].push({ ...link, step: waiting });
});

// The view

const view = { x: 0, y: 0, scale: 1, isFitted: true };

/** @param {Partial<typeof view>} change @returns {void} */
function move(change) {
  Object.assign(view, { isFitted: false }, change);
  scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

/** @returns {void} */
function fit() {
  const [box, room] = [scene.getBBox(), graph.getBoundingClientRect()];
  const scale = Math.min(1.2, (room.width - 2 * MARGIN) / box.width, (room.height - 2 * MARGIN) / box.height);
  if (scale <= 0) return;
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  move({ scale, x: room.width / 2 - x * scale, y: room.height / 2 - y * scale, isFitted: true });
}

/** Zooms about a point of the window, or about the middle of the graph.
 * @param {number} factor @param {{clientX: number, clientY: number}} [point] @returns {void} */
function zoom(factor, point) {
  const room = graph.getBoundingClientRect();
  const [x, y] = point ? [point.clientX - room.left, point.clientY - room.top] : [room.width / 2, room.height / 2];
  const scale = Math.min(4, Math.max(0.005, view.scale * factor));
  move({ scale, x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale });
}

/** Makes a step readable and brings it into view, unless it already is. @param {number} step @returns {void} */
function reveal(step) {
  const [inGraph, inTimeline] = all(`.step[data-step="${step}"]`);
  if (byId("picture").hidden) return inTimeline?.scrollIntoView({ block: "nearest" });
  const room = graph.getBoundingClientRect();
  let box = inGraph.getBoundingClientRect();
  const isInside = box.left > room.left && box.right < room.right && box.top > room.top && box.bottom < room.bottom;
  if (isInside && view.scale >= READABLE_SCALE / 2) return;
  zoom(Math.max(1, READABLE_SCALE / view.scale));
  box = inGraph.getBoundingClientRect();
  move({
    x: view.x + (room.left + room.right - box.left - box.right) / 2,
    y: view.y + (room.top + room.bottom - box.top - box.bottom) / 2,
  });
}

// The side panel

/** @param {string} tag @param {...(Node | string)} children @returns {HTMLElement} */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {number} step @returns {HTMLElement} */
function stepButton(step) {
  const button = element("button", steps[step].id);
  button.dataset.step = String(step);
  return button;
}

/** @param {Why} why @param {string} [strength] @returns {HTMLElement[]} */
function reasons(why, strength) {
  return [element("p", why.reason), element("small", [why.rule, strength, why.source].filter(Boolean).join(" · "))];
}

/** @template T @param {string} title @param {T[]} items @param {(item: T) => (Node | string)[]} show
 * @returns {HTMLElement[]} */
function section(title, items, show) {
  const rows = items.slice(0, MOST_LISTED).map((item) => element("li", ...show(item)));
  if (items.length > MOST_LISTED) rows.push(element("li", `and ${items.length - MOST_LISTED} more`));
  return rows.length ? [element("h2", title), element("ul", ...rows)] : [];
}

/** @param {number} awaited @param {string} gate @returns {string} */
function condition(awaited, gate) {
  if (steps[awaited].action === "group") return "has passed";
  return gate === "exists" ? gate : `is ${gate}`;
}

/** @param {number} index @returns {HTMLElement[]} */
function describe(index) {
  const step = steps[index];
  /** @param {Link} link @returns {(Node | string)[]} */
  const awaited = (link) => [stepButton(link.step), ` ${condition(link.step, link.gate)}`, ...reasons(link.why, link.strength)];
  const notes = [step.note, ...findings.filter((it) => it.id === step.id).map((it) => it.why)].filter((it) => it !== null);
  const lost = dropped.filter((edge) => edge.waiting === step.id || edge.awaited === step.id);
  return [
    element("h3", step.id),
    element("small", [step.action, step.source].filter(Boolean).join(" · ")),
    ...section("Notes", notes, (note) => reasons(note)),
    ...section("Lost with it", step.losses, (loss) => [Object.assign(element("p", loss), { className: "loss" })]),
    ...section("What happened", step.events, (it) => [element("small", `${it.at} · ${it.kind}`), element("p", it.message)]),
    ...(step.after.length || step.action === "keep" ? [] : [element("h2", "Starts at once")]),
    ...section("Waits until", step.after, awaited),
    ...section("Ready only once", step.readyAfter, awaited),
    ...section("These wait for it", followers[index], (link) => [
      stepButton(link.step),
      `, until it ${condition(index, link.gate)}`,
      ...reasons(link.why, link.strength),
    ]),
    ...section("Dropped to break a cycle", lost, (it) => [`${it.waiting} would wait for ${it.awaited}`, ...reasons(it.why)]),
  ];
}

// Choosing and searching

/** @param {number} origin @param {(step: number) => Link[]} next @returns {Set<number>} */
function reach(origin, next) {
  const reached = new Set([origin]);
  for (const step of reached) for (const link of next(step)) reached.add(link.step);
  return reached;
}

/** @returns {number[]} */
function matches() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isMatch = (/** @type {number} */ step) => words.every((word) => steps[step].id.toLowerCase().includes(word));
  return words.length ? [...steps.keys()].filter(isMatch) : [];
}

/** Shows a step with all that it waits for and all that waits for it, or with none, what the search finds.
 * @param {number | null} chosen @returns {void} */
function choose(chosen) {
  const found = new Set(matches());
  const isSearching = search.value.trim() !== "";
  const before = chosen === null ? new Set() : reach(chosen, (step) => [...steps[step].after, ...steps[step].readyAfter]);
  const after = chosen === null ? new Set() : reach(chosen, (step) => followers[step]);
  for (const shown of shownSteps) {
    const step = Number(shown.dataset.step);
    shown.classList.toggle("found", found.has(step));
    shown.classList.toggle("chosen", step === chosen);
    shown.classList.toggle("related", before.has(step) || after.has(step));
  }
  for (const edge of edges) {
    const [from, to] = [edge.dataset.from, edge.dataset.to].map((ends = "") => ends.split(" ").map(Number));
    edge.classList.toggle("related", from.some((step) => after.has(step)) || to.some((step) => before.has(step)));
  }
  document.body.classList.toggle("searching", isSearching);
  document.body.classList.toggle("narrowed", isSearching || chosen !== null);

  const results = () => (found.size ? section(`${found.size} found`, [...found], (it) => [stepButton(it)]) : [element("h2", "None found")]);
  byId("details").replaceChildren(...(chosen === null ? results() : describe(chosen)));
  byId("details").hidden = chosen === null && !isSearching;
  byId("overview").hidden = !byId("details").hidden;
  byId("details").parentElement?.scrollTo(0, 0);
  if (chosen !== null) reveal(chosen);
}

// Input

let travelled = 0;
graph.addEventListener("pointerdown", () => (travelled = 0));
graph.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1) return;
  travelled += Math.hypot(event.movementX, event.movementY);
  move({ x: view.x + event.movementX, y: view.y + event.movementY });
});
graph.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 400 : 12)), event);
}, { passive: false });

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const [isInGraph, step] = [graph.contains(target), target.closest("[data-step]")?.getAttribute("data-step")];
  if (isInGraph && travelled > 4) return;
  if (step) choose(Number(step));
  else if (isInGraph) choose(null);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    choose(null);
  } else if (event.key === "Enter" && event.target === search) {
    choose(matches()[0] ?? null);
  } else if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
search.addEventListener("input", () => choose(null));
byId("zoom-in").addEventListener("click", () => zoom(1.4));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
byId("zoom-fit").addEventListener("click", fit);

for (const tab of all("nav button")) {
  tab.addEventListener("click", () => {
    for (const other of all("nav button")) other.setAttribute("aria-pressed", String(other === tab));
    byId("picture").hidden = tab.id !== "show-graph";
    byId("timeline").hidden = tab.id !== "show-timeline";
  });
}

fit();
// A run whose graph is too large to read whole opens on its timeline.
if (view.scale < READABLE_SCALE) document.getElementById("show-timeline")?.click();
new ResizeObserver(() => view.isFitted && fit()).observe(byId("picture"));
