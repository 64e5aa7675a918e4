// Filter, sort and paginate the clips.

const listing = { clips: [], classKeys: new Map(), pageStart: 0 };
const nameCollator = new Intl.Collator("en", { numeric: true });
const getFoundSeconds = (clip) => mergeSpans(clip.tracks.flatMap((track) => track.spans)).reduce((sum, span) => sum + span[3] - span[2], 0);
const SORT_KEYS = {
  doubt: (clip) => -(clip.doubt ?? -1),
  confidence: (clip) => -Math.max(0, ...clip.tracks.map((track) => track.confidence)),
  duration: (clip) => -getFoundSeconds(clip),
};

function sortClips(clips, getKey) {
  if (!getKey) return clips.toSorted((a, b) => nameCollator.compare(a.name, b.name));
  return clips.map((clip) => [getKey(clip), clip]).sort((a, b) => a[0] - b[0]).map(([, clip]) => clip);
}

/** The filtered clips, most doubtful first, with those that have no decision before the others. */
function listReviewQueue() {
  const clips = sortClips(listing.clips.filter((clip) => clip.player), SORT_KEYS.doubt);
  return sortClips(clips, (clip) => Math.sign(getDecisions(clip).length));
}

function reviewClip(clip, clips = listing.clips) {
  const queue = clips.filter((item) => item.player);
  openReview(queue, queue.indexOf(clip));
}

/** A batch's row belongs to its label, unless it was moved. Any other clip belongs to the classes of its tracks. */
function getClipClassKeys(clip) {
  if (clip.label) return [getRootKey(findDecision(clip, { track: null, frames: null })?.classKey ?? clip.label)];
  return [...new Set(correctClip(clip).map((item) => item.classKey))];
}

function groupByClass(clips) {
  const groups = new Map(listRootKeys().map((key) => [key, []]));
  for (const clip of clips) {
    for (const key of listing.classKeys.get(clip)) (groups.get(key) ?? groups.set(key, []).get(key)).push(clip);
  }
  return groups;
}

function matchesFilters(clip, text, classKey, status) {
  const keys = listing.classKeys.get(clip), reviewStatus = getDecisions(clip).length ? "reviewed" : "unreviewed";
  return (!classKey || keys.includes(classKey))
    && ["", clip.status, reviewStatus].includes(status)
    && (!text || [...keys.map(getClassName), clip.name].join(" ").toLowerCase().includes(text));
}

/** Renders the page. `renderClips` receives one page of clips, and `renderClasses` the filtered clips of each class. */
function initializeListing({ pageSize, renderClips, renderClasses }) {
  const classSelect = getElement("class");

  function renderPage(pageStart) {
    const { clips } = listing, pageEnd = Math.min(pageStart + pageSize, clips.length);
    listing.pageStart = pageStart;
    renderClips(clips.slice(pageStart, pageEnd));
    getElement("page-range").textContent = clips.length ? `${pageStart + 1} to ${pageEnd} of ${clips.length}` : "No clip matches";
    getElement("previous").disabled = pageStart === 0;
    getElement("next").disabled = pageEnd === clips.length;
  }

  function applyFilters(pageStart = 0) {
    const filters = [getElement("search").value.toLowerCase(), classSelect.value, getElement("status").value];
    listing.clips = sortClips(data.clips.filter((clip) => matchesFilters(clip, ...filters)), SORT_KEYS[getElement("sort").value]);
    renderClasses(groupByClass(listing.clips), classSelect.value);
    renderPage(pageStart < listing.clips.length ? pageStart : 0);
  }

  function applyReview() {
    const selectedKey = getRootKey(classSelect.value);
    listing.classKeys = new Map(data.clips.map((clip) => [clip, getClipClassKeys(clip)]));
    const groups = [...groupByClass(data.clips)].filter(([key]) => key !== null);
    const options = groups.map(([key, clips]) => new Option(`${getClassName(key)} (${clips.length})`, key, false, key === selectedKey));
    classSelect.replaceChildren(new Option("Every class", ""), ...options.sort((a, b) => nameCollator.compare(a.text, b.text)));
    applyFilters(listing.pageStart);
  }

  for (const status of new Set(data.clips.map((clip) => clip.status))) getElement("status").add(new Option(statusText[status], status));
  for (const id of ["search", "class", "status", "sort"]) getElement(id).addEventListener("input", () => applyFilters());
  for (const [id, step] of [["previous", -pageSize], ["next", pageSize]]) {
    getElement(id).addEventListener("click", () => {
      renderPage(listing.pageStart + step);
      getElement("clips").scrollIntoView();
    });
  }
  // The page behind the dialog is rendered only when that closes, which keeps a decision fast.
  document.addEventListener("reviewchange", () => dialog.open || applyReview());
  dialog.addEventListener("close", applyReview);
  loadEdits();
  renderProgress();
  applyReview();

  return function revealClip(clip) {
    for (const id of ["search", "class", "status"]) getElement(id).value = "";
    applyFilters();
    renderPage(Math.floor(listing.clips.indexOf(clip) / pageSize) * pageSize);
  };
}
