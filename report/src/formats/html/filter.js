// Filters the page by path, and keeps its counts true. The check boxes work without this, by CSS.
/// <reference lib="dom" />
"use strict";

/** @type {(root: ParentNode, selector: string) => HTMLElement[]} */
const all = (root, selector) => Array.from(root.querySelectorAll(selector));
const field = /** @type {HTMLInputElement} */ (document.getElementById("path"));
const boxes = /** @type {HTMLInputElement[]} */ (all(document, "nav [type=checkbox]"));

/** @param {HTMLElement} element An item's first finding, or a row of a list. */
function describe(element) {
  // The ids of the check boxes that a finding needs. A row that is no finding has none.
  const kinds = (element.dataset.kinds ?? element.className).split(" ").filter(Boolean);
  return { element, kinds, path: (element.dataset.path ?? "").toLowerCase() };
}

const items = all(document, "article").map((article) => ({
  first: describe(article),
  others: all(article, "li[data-path][class]").map(describe),
  flows: all(article, "li[data-path]:not([class])").map(describe),
  steps: all(article, "li[data-step]").map((step) => (step.dataset.step ?? "").toLowerCase()),
}));
const files = all(document, "main > * > ul > li").map(describe);

/** @type {(element: HTMLElement, isShown: boolean) => void} */
function show(element, isShown) {
  if (element.hidden === isShown) element.hidden = !isShown;
}

/**
 * Shows what the filters leave of one item, and returns how many findings that is.
 * @type {(item: typeof items[0], wanted: string, unticked: Set<string>, counts: Map<string, number>) => number}
 */
function filterItem({ first, others, flows, steps }, wanted, unticked, counts) {
  // A caller in the wanted path brings the findings that it reaches.
  const hasFlow = flows.some((flow) => flow.path.includes(wanted));
  const isReached = hasFlow || steps.some((path) => path.includes(wanted));
  for (const flow of flows) show(flow.element, !hasFlow || flow.path.includes(wanted));
  const isInPath = [first, ...others].some((finding) => finding.path.includes(wanted));
  let matches = 0;
  for (const finding of [first, ...others]) {
    const isWanted = isInPath ? finding.path.includes(wanted) : isReached;
    const refused = finding.kinds.filter((kind) => unticked.has(kind));
    // A box counts what it shows, or would show if it were ticked.
    if (isWanted && refused.length < 2) {
      for (const kind of refused.length ? refused : finding.kinds) {
        counts.set(kind, (counts.get(kind) ?? 0) + 1);
      }
    }
    const isMatch = isWanted && !refused.length;
    if (finding !== first) show(finding.element, isMatch);
    matches += Number(isMatch);
  }
  show(first.element, matches > 0);
  return matches;
}

function filter() {
  const wanted = field.value.trim().toLowerCase();
  const unticked = new Set(boxes.filter((box) => !box.checked).map((box) => box.id));
  /** @type {Map<string, number>} */
  const counts = new Map();
  let shown = 0, total = 0;
  for (const item of items) {
    shown += filterItem(item, wanted, unticked, counts);
    total += item.others.length + 1;
  }
  for (const file of files) show(file.element, file.path.includes(wanted));

  for (const box of boxes) {
    all(box.parentElement ?? box, "small")[0].textContent = String(counts.get(box.id) ?? 0);
  }
  for (const count of all(document, "summary > small")) {
    const section = count.closest("details") ?? count;
    const entries = all(section, ":scope > article, :scope > ul > li[data-path]");
    const left = entries.filter((entry) => !entry.hidden).length;
    count.textContent = left < entries.length ? `${left} shown` : "";
  }
  all(document, "output")[0].textContent = `Showing ${shown} of ${total} findings`;
}

all(document, "nav")[0].addEventListener("input", filter);
all(document, "search")[0].hidden = false;
filter();
