// The review: the stored corrections, followed by a log of the edits made in this page. An edit is a decision,
// `{clip, track, frames, decision, classKey}`, or a change to a class, `{class, name?, merge_into?}`.

const STORAGE_KEY = `vcoseg:${location.pathname}`;
const review = { edits: [], isSaved: true, orphanedFile: null, classes: new Map(), decisions: new Map() };
data.clips.forEach((clip, index) => (clip.index = index));

const isSameTarget = (a, b) => a.track === b.track && String(a.frames) === String(b.frames);
const getDecisions = (clip) => review.decisions.get(clip.index) ?? clip.decisions;
const findDecision = (clip, target) => getDecisions(clip).find((item) => isSameTarget(item, target));

function replayEdits() {
  review.classes = new Map(data.classes.map((item) => [item.class, { ...item }]));
  review.decisions = new Map();
  for (const edit of review.edits) {
    if (edit.class) {
      review.classes.set(edit.class, { ...review.classes.get(edit.class), ...edit });
    } else {
      const others = getDecisions(data.clips[edit.clip]).filter((item) => !isSameTarget(item, edit));
      review.decisions.set(edit.clip, edit.decision === "restore" ? others : [...others, edit]);
      if (edit.newName) review.classes.set(edit.classKey, { class: edit.classKey, name: edit.newName });
    }
  }
  const decisions = [...data.clips.flatMap((clip) => clip.decisions), ...[...review.decisions.values()].flat()];
  for (const key of decisions.map((item) => item.classKey)) {
    if (key && !review.classes.has(key)) review.classes.set(key, { class: key });
  }
}

/** Returns the class that `key` was merged into, or else `key`. */
function getRootKey(key) {
  const visited = new Set();
  while (review.classes.get(key)?.merge_into && !visited.has(key)) {
    visited.add(key);
    key = review.classes.get(key).merge_into;
  }
  return key;
}

const getClassName = (key) => (key === null ? "no label" : (review.classes.get(getRootKey(key))?.name ?? getRootKey(key)));
const listRootKeys = () => [...review.classes.keys()].filter((key) => getRootKey(key) === key);
const findClassKey = (name) => listRootKeys().find((key) => getClassName(key) === name);

/** In a batch, a move of a clip applies to the tracks of its label, or else to those of no label. */
function isMovable(clip, track) {
  const label = clip.label ?? data.label;
  return !label || track.classKey === (clip.tracks.some((item) => item.classKey === label) ? label : null);
}

/** Returns a track's spans that are not rejected, each with its class. This mirrors results/review_video.py. */
function correctTrack(clip, track) {
  const isRejected = findDecision(clip, { track: track.id, frames: null })?.decision === "reject";
  const getPrecedence = (item) => (item.frames ? 2 : item.track === null ? 0 : 1);
  const decisions = getDecisions(clip)
    .filter((item) => item.track === track.id || (item.track === null && (item.decision === "reject" || !isRejected)))
    .sort((a, b) => getPrecedence(a) - getPrecedence(b));
  const bounds = [...new Set(decisions.flatMap((item) => item.frames ?? []))].sort((a, b) => a - b);
  return track.spans.flatMap(([start, end, startSeconds, endSeconds]) => {
    const inner = bounds.filter((index) => start < index && index < end).map((index) => [index, getFrameSeconds(clip.player, index)]);
    const points = [[start, startSeconds], ...inner, [end, endSeconds]];
    return points.slice(1).flatMap(([endFrame, seconds], index) => {
      const active = decisions.filter(({ frames }) => !frames || (frames[0] < endFrame && endFrame <= frames[1]));
      const accepted = active.filter((item) => item.decision === "accept");
      const move = accepted.findLast((item) => item.classKey && (item.track !== null || isMovable(clip, track)));
      const classKey = move?.classKey ?? accepted[0]?.reviewedTracks?.[track.id] ?? track.classKey;
      const span = [points[index][0], endFrame, points[index][1], seconds];
      return active.at(-1)?.decision === "reject" ? [] : [{ track, span, classKey: getRootKey(classKey) }];
    });
  });
}

const correctClip = (clip) => clip.tracks.flatMap((track) => correctTrack(clip, track));

function describeDecision({ decision, classKey }) {
  return classKey ? `moved to ${getClassName(classKey)}` : `${decision}ed`;
}

function createReviewStatus(clip) {
  const decisions = getDecisions(clip), [first] = decisions;
  if (decisions.length === 1 && first.track === null && !first.frames) return createStatus(first.decision, describeDecision(first));
  return first && createStatus("accept", "corrected");
}

/** Returns the review file, which has only this page's edits, so that it leaves other people's corrections alone. */
function createReviewFile() {
  const classes = new Map(data.classes.filter((item) => item.members).map((item) => [item.class, { class: item.class, members: item.members }]));
  const corrections = new Map();
  for (const edit of review.edits) {
    if (edit.class) {
      classes.set(edit.class, { ...classes.get(edit.class), ...edit });
      continue;
    }
    if (edit.newName && edit.newName !== edit.classKey) classes.set(edit.classKey, { class: edit.classKey, name: edit.newName });
    const clip = data.clips[edit.clip], target = String([edit.clip, edit.track, edit.frames]);
    const tracks = clip.tracks.filter((track) => edit.track === null || edit.track === track.id);
    corrections.delete(target);
    corrections.set(target, {
      clip: clip.name,
      label: clip.label,
      track: Math.abs(edit.track) || undefined,
      other_labels: edit.track < 0 || undefined,
      frames: edit.frames ?? undefined,
      decision: edit.decision,
      class: edit.classKey ?? undefined,
      fingerprint: clip.fingerprint,
      anchors: tracks.map((track) => ({ track: Math.abs(track.id), class: edit.reviewedTracks?.[track.id] ?? track.classKey, boxes: track.boxes })),
    });
  }
  // A class that an edit added is omitted if no move to it remains.
  const usedKeys = new Set([...corrections.values(), ...data.classes].map((item) => item.class));
  for (const clip of data.clips) for (const item of clip.decisions) usedKeys.add(item.classKey);
  const usedClasses = [...classes.values()].filter((item) => usedKeys.has(item.class) && (!item.merge_into || usedKeys.has(item.merge_into)));
  return { format_version: 1, task: data.task, label: data.label ?? undefined, classes: usedClasses, corrections: [...corrections.values()] };
}

function downloadReviewFile(content) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(content)], { type: "application/json" }));
  createElement("a", { href, download: "review.json" }).click();
}

// The edits outlive a reload, but not a rewrite of the page: they are then applied, or can still be saved as a file.
function persistEdits() {
  const { edits, isSaved, orphanedFile } = review;
  try {
    const file = isSaved ? orphanedFile : createReviewFile();
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ version: document.lastModified, edits, isSaved, orphanedFile, file }));
    window.onbeforeunload = null;
  } catch {
    window.onbeforeunload = isSaved ? null : (event) => event.preventDefault(); // storage is full or disabled
  }
}

function loadEdits() {
  try {
    const { version, file, ...stored } = JSON.parse(localStorage.getItem(STORAGE_KEY));
    Object.assign(review, version === document.lastModified ? stored : { orphanedFile: file });
  } catch {
    // Nothing is stored, or storage is disabled.
  }
  replayEdits();
}

function setEdits(edits, isSaved = !edits.length) {
  Object.assign(review, { edits, isSaved });
  replayEdits();
  persistEdits();
  document.dispatchEvent(new Event("reviewchange"));
}

const addEdit = (edit) => setEdits([...review.edits, edit]);
