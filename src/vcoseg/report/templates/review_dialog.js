// The dialog that shows one clip at a time, and the commands of its buttons and keys.

const dialog = getElement("review"), classDialog = getElement("class-dialog");
const rangeInputs = [getElement("range-start"), getElement("range-end")];
const cursor = { queue: [], position: 0, clip: null, player: null, scopeIndex: 0 };
const LARGE_STEP_FRAMES = 10;

function openReview(clips, position = 0) {
  cursor.queue = clips;
  if (!clips.length) return;
  dialog.showModal();
  showClip(position);
}

function showClip(position) {
  cursor.player?.dispose();
  cursor.position = clamp(position, 0, cursor.queue.length - 1);
  const clip = cursor.queue[cursor.position], player = new Player(clip, { allowsHints: false });
  Object.assign(cursor, { clip, player, scopeIndex: 0 });
  const [stripUrl] = data.task === "action" ? Object.values(clip.player.thumbnails) : [];
  const strip = stripUrl && createElement("img", { id: "review-strip", src: stripUrl, alt: "", onerror: () => strip.remove() });
  const warnings = clip.warnings.map((text) => createElement("p.warning", {}, text));
  getElement("review-player").replaceChildren(...[player.element, strip, ...warnings].filter(Boolean));
  clearRange();
}

function clearRange() {
  for (const input of rangeInputs) input.value = "";
  dialog.focus();
  renderDialog();
}

/** Returns the half-open range of the two inputs, which are inclusive. An empty one stands for that end of the clip. */
function getSelectedFrames() {
  if (rangeInputs.every((input) => input.value === "")) return null;
  const { firstFrame, frameCount } = cursor.clip.player, limits = [firstFrame, firstFrame + frameCount - 1];
  const bounds = rangeInputs.map((input, side) => (input.value === "" ? limits[side] : clamp(Math.round(input.value), ...limits)));
  return [Math.min(...bounds), Math.max(...bounds) + 1];
}

/** The clip, each of its tracks, and each range that has a decision. */
function listScopes() {
  const ranges = getDecisions(cursor.clip).filter((item) => item.frames).map(({ track, frames }) => ({ track, frames }));
  return [null, ...cursor.clip.tracks.map((track) => track.id)].map((track) => ({ track, frames: null })).concat(ranges);
}

const getScope = () => listScopes()[cursor.scopeIndex] ?? listScopes()[0];
const getTarget = () => ({ track: getScope().track, frames: getSelectedFrames() ?? getScope().frames });
const findTrack = (id) => cursor.clip.tracks.find((track) => track.id === id);
const formatTrack = (id) => (id === null ? "the whole clip" : id > 0 ? `track ${id}` : `other label's track ${-id}`);

function formatTarget({ track, frames }) {
  return frames ? `frames ${frames[0]} to ${frames[1] - 1}${track === null ? "" : ` of ${formatTrack(track)}`}` : formatTrack(track);
}

function selectScope(index) {
  cursor.scopeIndex = clamp(index, 0, listScopes().length - 1);
  const { player } = cursor, { track, frames } = getScope();
  player.track = findTrack(track);
  player.video.pause();
  player.seek(frames?.[0] ?? player.track?.boxes[player.track.boxes.length >> 1][0] ?? player.frame);
  renderDialog();
}

function createScope(scope, index) {
  const track = !scope.frames && findTrack(scope.track), decision = findDecision(cursor.clip, scope), text = formatTarget(scope);
  const details = track && `${getClassName(track.classKey)} · confidence ${track.confidence.toFixed(2)} · ${formatSpans(track.spans)}`;
  return createElement("div.scope", { role: "option", ariaSelected: String(isSameTarget(scope, getScope())), onclick: () => selectScope(index) },
    createElement("i", { style: track ? `background: ${track.color}` : "" }),
    createElement("span.name", {}, text[0].toUpperCase() + text.slice(1), details && createElement("small", {}, details)),
    decision && createStatus(decision.decision, describeDecision(decision)));
}

function renderDialog() {
  const { clip, position, queue } = cursor;
  getElement("review-title").replaceChildren(
    createElement("span.name", {}, clip.label && createElement("span.label", {}, `${getClassName(clip.label)} / `), clip.name),
    createStatus(clip.status),
    createElement("small", {}, `${clip.doubt === null ? "" : `doubt ${clip.doubt.toFixed(2)} · `}${position + 1} of ${queue.length}`));
  getElement("scopes").replaceChildren(...listScopes().map(createScope));
  dialog.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
  getElement("review-target").replaceChildren("Applies to ", createElement("b", {}, formatTarget(getTarget())));
  cursor.player.renderReview(getSelectedFrames());
}

/** A decision on a whole clip advances to the next. An acceptance keeps the class that the target has. */
function decide(decision, move = {}) {
  const target = getTarget(), previous = decision === "accept" && findDecision(cursor.clip, target);
  const kept = previous?.decision === "accept" ? { classKey: previous.classKey, reviewedTracks: previous.reviewedTracks } : {};
  addEdit({ clip: cursor.clip.index, ...target, decision, ...kept, ...move });
  if (target.track === null && !target.frames && decision !== "restore" && cursor.position < cursor.queue.length - 1) showClip(cursor.position + 1);
  else clearRange();
}

/** Calls `accept` with the name, unless `findError` returns a message for it. */
function promptForClass(prompt, { value = "", excludedKey, findError = () => "" }, accept) {
  const input = getElement("class-name");
  getElement("class-prompt").textContent = prompt;
  getElement("class-names").replaceChildren(...listRootKeys().filter((key) => key !== excludedKey).map((key) => new Option(getClassName(key))));
  input.value = value;
  input.oninput = () => input.setCustomValidity(input.value.trim() ? findError(input.value.trim()) : "Enter a name.");
  input.oninput();
  input.form.onsubmit = (event) => {
    event.preventDefault();
    classDialog.close();
    accept(input.value.trim());
  };
  classDialog.showModal();
  input.select();
}

function moveTarget() {
  promptForClass(`Move ${formatTarget(getTarget())} to an existing or a new class:`, {}, (name) => {
    let classKey = findClassKey(name);
    if (classKey) return decide("accept", { classKey });
    for (classKey = name; review.classes.has(classKey); ) classKey += " (new)"; // a renamed class keeps its key
    decide("accept", { classKey, newName: name });
  });
}

function renameClass(key) {
  promptForClass(`Rename ${getClassName(key)}. The name of another class merges the two.`, { value: getClassName(key), excludedKey: key }, (name) => {
    const otherKey = findClassKey(name);
    if (otherKey !== key) addEdit(otherKey ? { class: key, merge_into: otherKey } : { class: key, name: name === key ? null : name });
  });
}

function mergeClass(key) {
  const findError = (name) => ([key, undefined].includes(findClassKey(name)) ? "Enter the name of another class." : "");
  promptForClass(`Merge ${getClassName(key)} into:`, { excludedKey: key, findError }, (name) => addEdit({ class: key, merge_into: findClassKey(name) }));
}

/** Returns a class's name and count, and the buttons that change it. */
function createClassControls(key, clipCount) {
  const mergedKeys = [...review.classes.keys()].filter((other) => other !== key && getRootKey(other) === key);
  return [
    createElement("span.name", {}, getClassName(key), " ", createElement("small", {}, formatCount(clipCount, "clip"))),
    ...mergedKeys.map((other) => createButton(`Unmerge ${other}`, () => addEdit({ class: other, merge_into: null }))),
    createButton("Rename", () => renameClass(key)),
    createButton("Merge", () => mergeClass(key)),
  ];
}

function editSelectedClass(edit) {
  const { clip } = cursor, track = findTrack(getScope().track);
  const key = track ? (correctTrack(clip, track)[0] ?? track).classKey : (clip.label ?? (correctClip(clip)[0] ?? clip.tracks[0])?.classKey);
  if (key) edit(getRootKey(key));
}

function markRange(side) {
  rangeInputs[side].value = cursor.player.frame;
  renderDialog();
}

function stepFrames(direction, event) {
  cursor.player.video.pause();
  cursor.player.seek(cursor.player.frame + direction * (event.shiftKey ? LARGE_STEP_FRAMES : 1));
}

function undoEdit() {
  const position = cursor.queue.indexOf(data.clips[review.edits.at(-1)?.clip]);
  setEdits(review.edits.slice(0, -1));
  if (dialog.open && position >= 0 && position !== cursor.position) showClip(position);
}

function saveReview() {
  if (!review.edits.length) return;
  downloadReviewFile(createReviewFile());
  setEdits(review.edits, true);
}

function recoverReview() {
  downloadReviewFile(review.orphanedFile);
  review.orphanedFile = null;
  setEdits(review.edits, review.isSaved);
}

function renderProgress() {
  const clips = data.clips.filter((clip) => clip.player), { edits, isSaved } = review;
  const reviewedCount = clips.filter((clip) => getDecisions(clip).length).length;
  const state = edits.length ? ` · ${formatCount(edits.length, "edit")}, ${isSaved ? "saved" : "not saved"}` : "";
  const directory = decodeURIComponent(new URL(".", location).pathname).replace(/^\/(?=\w:)/, "");
  const forEach = (selector, update) => document.querySelectorAll(selector).forEach(update);
  forEach(".progress", (element) => (element.textContent = `${reviewedCount.toLocaleString("en")} of ${formatCount(clips.length, "clip")} reviewed${state}`));
  forEach("[data-command=undo], [data-command=save]", (button) => (button.disabled = !edits.length));
  forEach("[data-command=recover]", (button) => (button.hidden = !review.orphanedFile));
  forEach(".save-hint", (element) => {
    const command = createElement("code", {}, `vcoseg review ${quoteForShell(directory)} review.json`);
    element.replaceChildren(...(edits.length && isSaved ? ["To apply the downloaded file, run ", command, ", then reload this page."] : []));
  });
}

const commands = {
  start: () => openReview(listReviewQueue()),
  close: () => dialog.close(),
  next: () => showClip(cursor.position + 1),
  previous: () => showClip(cursor.position - 1),
  selectNext: () => selectScope(cursor.scopeIndex + 1),
  selectPrevious: () => selectScope(cursor.scopeIndex - 1),
  stepForward: (event) => stepFrames(1, event),
  stepBackward: (event) => stepFrames(-1, event),
  play: () => cursor.player.togglePlayback(),
  markStart: () => markRange(0),
  markEnd: () => markRange(1),
  accept: () => decide("accept"),
  reject: () => decide("reject"),
  restore: () => decide("restore"),
  move: moveTarget,
  rename: () => editSelectedClass(renameClass),
  merge: () => editSelectedClass(mergeClass),
  undo: undoEdit,
  save: saveReview,
  recover: recoverReview,
};
const PAGE_KEYS = { r: "start", z: "undo", s: "save" };
const DIALOG_KEYS = {
  j: "next", k: "previous", arrowdown: "selectNext", arrowup: "selectPrevious", arrowright: "stepForward", arrowleft: "stepBackward", " ": "play",
  i: "markStart", o: "markEnd", a: "accept", x: "reject", u: "restore", m: "move", n: "rename", g: "merge", z: "undo", s: "save",
};

document.addEventListener("keydown", (event) => {
  const { target } = event, key = event.key?.toLowerCase(), command = (dialog.open ? DIALOG_KEYS : PAGE_KEYS)[key];
  const isTyping = classDialog.open || target.matches("select, [type=search]") || (target.matches("[type=number]") && key.startsWith("arrow"));
  if (!command || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  commands[command](event);
});
document.addEventListener("click", (event) => commands[event.target.closest("[data-command]")?.dataset.command]?.(event));
document.addEventListener("reviewchange", () => {
  renderProgress();
  if (dialog.open) renderDialog();
});
dialog.addEventListener("cancel", (event) => {
  if (!getSelectedFrames()) return;
  event.preventDefault();
  clearRange();
});
dialog.addEventListener("close", () => dialog.open || cursor.player.dispose());
for (const input of rangeInputs) input.addEventListener("input", renderDialog);
getElement("class-cancel").addEventListener("click", () => classDialog.close());
