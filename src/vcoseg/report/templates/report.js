// A result's page: a gallery for each class, and a player for each clip.

const INITIAL_THUMBNAIL_COUNT = data.task === "action" ? 4 : 14;
const INITIAL_GALLERY_COUNT = 20;
const EXPANSION_COUNT = 98;
const players = [];

/** Fills `container` with the first `count` items, and returns a button that appends more, if there are more. */
function appendInSteps(container, items, create, count, noun) {
  const button = createButton("", () => appendItems(EXPANSION_COUNT), "button.more");
  function appendItems(itemCount) {
    container.append(...items.slice(container.children.length, container.children.length + itemCount).map(create));
    const remainingCount = items.length - container.children.length;
    Object.assign(button, { hidden: !remainingCount, textContent: `Show more (${remainingCount.toLocaleString("en")} ${noun} left)` });
  }
  appendItems(count);
  return button;
}

function createThumbnail(clip, classKey, clips) {
  const tracks = correctClip(clip).filter((item) => item.classKey === classKey).map((item) => item.track);
  const track = tracks.reduce((best, item) => (item.confidence > best.confidence ? item : best));
  const image = createElement("img.cutout", { alt: "", loading: "lazy", src: clip.player.thumbnails[track.classId] });
  image.addEventListener("error", () => (image.src = clip.player.posterUrl), { once: true }); // an older run named it otherwise
  return createElement("button", { type: "button", onclick: () => reviewClip(clip, clips) },
    image, createElement("span", {}, `${clip.name} · ${track.confidence.toFixed(2)}`), createReviewStatus(clip));
}

function createGallery([key, clips], thumbnailCount) {
  const gallery = createElement("div.gallery");
  const moreButton = appendInSteps(gallery, clips, (clip) => createThumbnail(clip, key, clips), thumbnailCount, "clips");
  const heading = key === null ? [getClassName(key)] : createClassControls(key, clips.length);
  return createElement("section.card", {}, createElement("h2", {}, ...heading), gallery, moreButton);
}

function renderClasses(groups, selectedKey) {
  const galleries = [...groups].filter(([key, clips]) => clips.length && (!selectedKey || key === selectedKey)).sort((a, b) => b[1].length - a[1].length);
  const container = createElement("div.galleries"), thumbnailCount = selectedKey ? EXPANSION_COUNT : INITIAL_THUMBNAIL_COUNT;
  const moreButton = appendInSteps(container, galleries, (group) => createGallery(group, thumbnailCount), INITIAL_GALLERY_COUNT, "classes");
  getElement("galleries").replaceChildren(...(galleries.length ? [container, moreButton] : []));
}

function createCandidates({ player: { candidates }, tracks }) {
  return data.supportsHints && candidates.length > 0 && createElement("details", { open: !tracks.length },
    createElement("summary", {}, `Rejected candidates (${candidates.length})`),
    ...candidates.map(([src, hint]) => createElement("div.candidate", {}, createElement("img", { alt: "", loading: "lazy", src }), createHint(hint))));
}

function createCard(clip) {
  const player = clip.player && new Player(clip, { allowsHints: data.supportsHints });
  if (player) players.push(player);
  return createElement("section.card.video", { id: clip.anchor },
    createElement("h2", {}, createElement("span.name", {}, clip.name), createReviewStatus(clip), createStatus(clip.status), player && createButton("Review", () => reviewClip(clip))),
    ...clip.warnings.map((text) => createElement("p.warning", {}, text)),
    player?.element,
    player && createCandidates(clip));
}

function renderClips(clips) {
  for (const player of players.splice(0)) player.dispose();
  getElement("clips").replaceChildren(...clips.map(createCard));
}

const revealClip = initializeListing({ pageSize: 20, renderClips, renderClasses });

function showLinkedClip() {
  const clip = data.clips.find((item) => `#${item.anchor}` === location.hash);
  if (!clip) return;
  revealClip(clip);
  getElement(clip.anchor).classList.add("is-target");
  getElement(clip.anchor).scrollIntoView();
}

addEventListener("hashchange", showLinkedClip);
showLinkedClip();
