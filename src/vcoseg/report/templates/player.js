// A clip's video, timeline and caption.

const MAX_TIMELINE_LANES = 6;
const MIN_DRAG_FRACTION = 0.02;

function getFrameOffsets(player) {
  if (!player.frameOffsets) {
    let totalMs = 0;
    player.frameOffsets = player.frameDurationsMs
      ? [0, ...player.frameDurationsMs.map((ms) => (totalMs += ms) / 1000), player.duration]
      : Array.from({ length: player.frameCount + 1 }, (_, index) => (index * player.duration) / player.frameCount);
  }
  return player.frameOffsets;
}

const getFrameSeconds = (player, index) => player.startSeconds + getFrameOffsets(player)[clamp(index - player.firstFrame, 0, player.frameCount)];
const formatInset = ([x0, y0, x1, y1]) => [y0, 1 - x1, 1 - y1, x0].map((value) => `${value * 100}%`).join(" ");

function formatCaption(clip) {
  const segments = correctClip(clip), tracks = new Set(segments.map((item) => item.track));
  if (!segments.length) return clip.tracks.length ? "every track is rejected" : "nothing found";
  return [
    [...new Set(segments.map((item) => getClassName(item.classKey)))].join(", "),
    formatCount(tracks.size, "track"),
    `confidence ${Math.max(...[...tracks].map((track) => track.confidence)).toFixed(2)}`,
    `found ${formatSpans(mergeSpans(segments.map((item) => item.span)))}`,
  ].join(" · ");
}

function createCurve(curve) {
  const points = [...curve].map((digit, x) => `${x},${9 - digit} ${x + 1},${9 - digit}`).join(" ");
  const svg = `<svg viewBox="0 0 ${curve.length} 9" preserveAspectRatio="none" aria-hidden="true"><polygon points="0,9 ${points} ${curve.length},9"/></svg>`;
  return createElement("div", { innerHTML: svg });
}

class Player {
  constructor(clip, { allowsHints }) {
    const { player } = clip;
    Object.assign(this, { clip, player, frame: player.posterFrame, track: null });
    this.video = createElement("video", { poster: player.posterUrl, preload: "none", muted: true, playsInline: true, loop: true });
    this.playButton = createButton("Play", () => this.togglePlayback(), "button.play");
    this.slider = createElement("input", { type: "range", max: 1, step: "any", ariaLabel: "Time" });
    this.selectionBox = createElement("div.selection-box", { hidden: true });
    for (const [name, selector] of Object.entries({ trackBox: "div.track-box", playhead: "div.playhead", ranges: "div", lanes: "div.lanes", position: "span.position", caption: "span.caption", hint: "div.selection" })) {
      this[name] = createElement(selector);
    }
    this.viewport = createElement("div.viewport", { style: `--aspect: ${player.size[0] / player.size[1]}` }, this.video, this.trackBox, this.selectionBox);
    const timeline = createElement("div.timeline", {}, createCurve(player.curve), this.lanes, this.ranges, this.playhead, this.slider);
    this.element = createElement("div", {},
      createElement("div.screen", {}, this.viewport),
      createElement("div.controls", {}, this.playButton, timeline),
      createElement("p.details", {}, this.position, this.caption));

    // A preview starts at the first analyzed frame, and an input at 0.
    this.mediaStart = player.isPreview ? 0 : player.startSeconds;
    this.video.onerror = () => this.showPosterOnly();
    if (player.videoUrl) this.video.src = player.videoUrl;
    else this.showPosterOnly();
    this.video.onplay = this.video.onpause = () => this.followPlayback();
    this.slider.oninput = () => this.seek(this.findFrame(this.slider.value * player.duration));
    this.setMediaTime(); // so that playback starts at the poster, and a box drawn on it gets its frame
    if (allowsHints) this.enableHints();
    else this.viewport.onclick = () => this.togglePlayback();
    this.renderReview();
    this.renderPosition();
  }

  showPosterOnly() {
    this.playButton.disabled = true;
    this.element.append(createElement("p.muted.instructions", {}, `The video is missing, or this browser cannot play it. The image is frame ${this.player.posterFrame}.`));
  }

  findFrame(offset) {
    const index = getFrameOffsets(this.player).findLastIndex((start) => start <= offset + 0.0005);
    return this.player.firstFrame + clamp(index, 0, this.player.frameCount - 1);
  }

  setMediaTime() {
    const middle = (getFrameSeconds(this.player, this.frame) + getFrameSeconds(this.player, this.frame + 1)) / 2;
    this.video.currentTime = this.mediaStart + middle - this.player.startSeconds;
  }

  seek(frame) {
    this.frame = clamp(frame, this.player.firstFrame, this.player.firstFrame + this.player.frameCount - 1);
    this.video.preload = "auto";
    this.selectionBox.hidden = true;
    this.setMediaTime();
    this.renderPosition();
  }

  togglePlayback() {
    if (this.video.paused) this.video.play().catch(() => {}); // the error handler reports it
    else this.video.pause();
  }

  followPlayback() {
    this.playButton.textContent = this.video.paused ? "Play" : "Pause";
    this.frame = this.findFrame(this.video.currentTime - this.mediaStart);
    this.renderPosition();
    if (this.video.paused) return;
    this.selectionBox.hidden = true;
    requestAnimationFrame(() => this.followPlayback());
  }

  getPercent(seconds) {
    return ((seconds - this.player.startSeconds) / this.player.duration) * 100;
  }

  renderPosition() {
    const { player, frame } = this, seconds = getFrameSeconds(player, frame);
    this.slider.value = this.getPercent(seconds) / 100;
    this.playhead.style.left = `${this.getPercent(seconds)}%`;
    this.position.textContent = `${formatTimestamp(seconds)} / ${formatTimestamp(player.startSeconds + player.duration)} · frame ${frame}`;
    const box = !this.playButton.disabled && this.track?.boxes.find(([index]) => index === frame);
    this.trackBox.hidden = !box;
    if (box) this.trackBox.style.inset = formatInset(box.slice(1).map((value, index) => value / player.size[index % 2]));
  }

  /** Draws the corrected tracks, the decided ranges, and the range `selectedFrames` if there is one. */
  renderReview(selectedFrames = null) {
    const { clip, player } = this, laneCount = Math.min(clip.tracks.length, MAX_TIMELINE_LANES);
    const formatExtent = (start, end) => `left: ${this.getPercent(start)}%; width: ${this.getPercent(end) - this.getPercent(start)}%;`;
    this.lanes.style.setProperty("--lanes", laneCount);
    this.lanes.replaceChildren(...correctClip(clip).map(({ track, span }) => {
      const top = (clip.tracks.indexOf(track) % laneCount) * 7;
      return createElement("i", { style: `${formatExtent(span[2], span[3])} top: ${top}px; background: ${track.color}` });
    }));
    const ranges = [...getDecisions(clip), { frames: selectedFrames, decision: "selected" }].filter((item) => item.frames);
    this.ranges.replaceChildren(...ranges.map(({ frames, decision }) =>
      createElement(`div.range.${decision}`, { style: formatExtent(...frames.map((index) => getFrameSeconds(player, index))) })));
    this.caption.textContent = formatCaption(clip);
  }

  enableHints() {
    const { viewport, player } = this;
    viewport.classList.add("selectable");
    this.element.append(createElement("p.muted.instructions", {}, "Not what you meant? Drag a box around it in the video."), this.hint);
    const getRelativePoint = (event) => {
      const { left, top, width, height } = this.video.getBoundingClientRect();
      return [(event.clientX - left) / width, (event.clientY - top) / height].map((value) => clamp(value, 0, 1));
    };
    let dragStart = null, isDragging = false;
    viewport.onpointerdown = (event) => {
      [dragStart, isDragging] = [getRelativePoint(event), false];
      viewport.setPointerCapture(event.pointerId);
    };
    viewport.onpointermove = (event) => {
      if (!dragStart) return;
      const point = getRelativePoint(event);
      const box = [Math.min, Math.max].flatMap((extremum) => point.map((value, axis) => extremum(value, dragStart[axis])));
      if (!isDragging && Math.min(box[2] - box[0], box[3] - box[1]) < MIN_DRAG_FRACTION) return;
      isDragging = true;
      this.video.pause();
      this.selectionBox.hidden = false;
      this.selectionBox.style.inset = formatInset(box);
      const pixels = box.map((value, index) => Math.round(value * player.size[index % 2]));
      this.hint.replaceChildren(createHint(`${this.clip.name}:${this.frame}:${pixels}`));
    };
    viewport.onpointerup = () => {
      if (!isDragging) this.togglePlayback();
      dragStart = null;
    };
    viewport.onpointercancel = () => (dragStart = null);
  }

  /** Releases the decoder, of which a browser allows only so many. */
  dispose() {
    this.video.onerror = null;
    this.video.removeAttribute("src");
    this.video.load();
  }
}
