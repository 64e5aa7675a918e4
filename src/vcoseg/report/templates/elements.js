// The page's data, and functions that create elements and format text. User text only ever becomes a text node.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const statusText = JSON.parse(getElement("status-text").textContent);
const MAX_LISTED_SPANS = 3;

/** `selector` is a tag followed by classes, as in "p.muted". Falsy children are omitted. */
function createElement(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  element.append(...children.filter(Boolean));
  return element;
}

const createButton = (text, onclick, selector = "button") => createElement(selector, { type: "button", onclick }, text);
const createStatus = (status, text = statusText[status]) => createElement(`span.status.${status}`, {}, text);
const createHint = (hint) =>
  createElement("div.hint", {}, createElement("code", {}, `--like=${quoteForShell(hint)}`), createButton("Copy", null, "button.copy"));

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const quoteForShell = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);
const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

function formatTimestamp(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${((hundredths % 6000) / 100).toFixed(2).padStart(5, "0")}`;
}

/** Returns the union of spans, each `[startFrame, endFrame, startSeconds, endSeconds]`. */
function mergeSpans(spans) {
  const merged = [];
  for (const span of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (!last || span[0] > last[1]) merged.push([...span]);
    else if (span[1] > last[1]) [last[1], last[3]] = [span[1], span[3]];
  }
  return merged;
}

function formatSpans(spans) {
  const ranges = spans.slice(0, MAX_LISTED_SPANS).map((span) => `${formatTimestamp(span[2])} to ${formatTimestamp(span[3])}`);
  return ranges.join(", ") + (spans.length > MAX_LISTED_SPANS ? ` and ${spans.length - MAX_LISTED_SPANS} more` : "");
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  const copied = await navigator.clipboard.writeText(getSelection().toString()).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
