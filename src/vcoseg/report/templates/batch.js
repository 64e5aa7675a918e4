// A batch's page: its labels, and a row for each clip and label.

function createRow(clip) {
  const [start, end, maxInstances, confidence] = clip.found;
  const details = start === null ? [] : [`${start.toFixed(1)} to ${end.toFixed(1)} s`, `up to ${maxInstances} at once`, `confidence ${confidence.toFixed(2)}`];
  return createElement("div.row", {},
    createElement("img", { alt: "", loading: "lazy", ...(clip.player && { src: clip.player.posterUrl }) }),
    createElement("span", {},
      createElement("a.name", clip.url ? { href: clip.url } : {}, clip.name),
      createElement("span.label", {}, getClassName(clip.label)),
      createElement("span.muted.details", {}, [...details, ...clip.warnings].join(" · ")),
      clip.holdsUrl && createElement("a.holds", { href: clip.holdsUrl }, `Show its ${clip.holds.map(getClassName).join(", ")}`)),
    createElement("span.outcome", {},
      createReviewStatus(clip),
      createStatus(clip.status),
      clip.doubt !== null && createElement("meter", { value: clip.doubt, title: "How likely the label is wrong" }),
      clip.player && createButton("Review", () => reviewClip(clip))));
}

initializeListing({
  pageSize: 50,
  renderClips: (clips) => getElement("clips").replaceChildren(...clips.map(createRow)),
  renderClasses: (groups) =>
    getElement("labels").replaceChildren(...[...groups].map(([key, clips]) => createElement("div.class-row", {}, ...createClassControls(key, clips.length)))),
});
