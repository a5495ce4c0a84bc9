// Figures open at full size, and a search lands on the passage that it found.
addEventListener("DOMContentLoaded", () => {
  for (const image of document.querySelectorAll("article :not(a) > img")) {
    const link = Object.assign(document.createElement("a"), { href: image.src, className: "enlarge" });
    image.replaceWith(link);
    link.append(image);
  }

  const query = new URLSearchParams(location.search).get("q");
  document.getElementById("search-results")?.addEventListener("pointerdown", pass);
  document.getElementById("search-results")?.addEventListener("focusin", pass);
  function pass({ target }) {
    const link = target.closest("a");
    if (link && query) link.search = new URLSearchParams({ passage: query });
  }

  if (typeof Search === "undefined") return;
  const toText = Search.htmlToText; // the excerpts under search results
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll("details.hide, .onlyprint").forEach((fold) => fold.remove());
    return toText(page.documentElement.outerHTML, anchor);
  };
});

// The best passage has the whole phrase, or else the most of its words.
addEventListener("load", async () => {
  const phrase = new URLSearchParams(location.search).get("passage")?.toLowerCase().trim();
  if (!phrase || location.hash) return;
  await window.MathJax?.startup?.promise; // formulas move the text
  const score = (passage) => {
    const text = passage.innerText.toLowerCase(); // empty inside a closed fold
    return [phrase, ...phrase.split(/\s+/)].filter((part) => text.includes(part)).length;
  };
  const passages = [...document.querySelectorAll("article :is(p, td, th, pre)")];
  const best = passages.reduce((a, b) => (score(b) > score(a) ? b : a));
  if (!score(best)) return;
  best.classList.add("highlighted");
  best.scrollIntoView({ block: "center", behavior: "instant" });
});

// A slider shows one of its frames, and announces that frame's setting, not its position.
addEventListener("input", ({ target }) => {
  const frames = target.closest(".slider")?.querySelectorAll("[data-setting]");
  if (!frames) return;
  frames.forEach((frame, position) => (frame.hidden = position !== target.valueAsNumber));
  target.setAttribute("aria-valuetext", frames[target.valueAsNumber].dataset.setting);
});
