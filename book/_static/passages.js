// A search result quotes the page's best passage, and opens the page at it.
// Stemmer, stopwords, splitQuery and Search are Sphinx's, so words match here as they do in its index.
(() => {
  const PASSAGES = "p, dt, td, th, pre, summary, h2, h3, h4";
  const UNSEARCHED = "details.hide .cell_input, details.hide > summary, .notebook-link";
  const GREEK = { alpha: "α", beta: "β", kappa: "κ", lambda: "λ", mu: "μ", pi: "π", rho: "ρ", sigma: "σ" };
  const EXCERPT_LENGTH = 240;

  // An option such as --by is one word, as reader_aids.py indexes it. A possessive is no word.
  function asIndexed(text) {
    return text.replace(/--[a-z][a-z-]*/g, (option) => option.replaceAll("-", "_")).replace(/['’]s\b/g, "");
  }

  function stems(text) {
    const stemmer = new Stemmer();
    return splitQuery(asIndexed(text.toLowerCase())).map((word) => stemmer.stemWord(word));
  }

  // A passage's text, with each formula replaced by what `spell` makes of its LaTeX.
  function textOf(passage, spell = () => " ") {
    const copy = passage.cloneNode(true);
    copy.querySelectorAll(".headerlink").forEach((link) => link.remove());
    copy.querySelectorAll(".math").forEach((formula) => formula.replaceWith(spell(formula.textContent)));
    return copy.textContent.replace(/\s+/g, " ").trim();
  }

  function plainFormula(latex) {
    const inner = latex.trim().slice(2, -2);
    const plain = inner.replace(/\\([a-z]+)/g, (command, name) => GREEK[name] ?? command);
    return /[\\^_{]/.test(plain) ? "[formula]" : plain;
  }

  // The best passage is the phrase itself, as a glossary term is. Next comes one that holds the
  // phrase, and then the one with most of its words. The form that was typed breaks a tie.
  function bestPassage(root, query) {
    const typed = splitQuery(asIndexed(query.toLowerCase()));
    const phrase = stems(query).join(" ");
    const wanted = stems(typed.filter((word) => !stopwords.includes(word)).join(" "));

    function score(passage) {
      const text = textOf(passage).toLowerCase();
      const words = ` ${stems(text).join(" ")} `;
      const whole = wanted.filter((stem) => words.includes(` ${stem} `)).length;
      const partial = wanted.filter((stem) => stem.length > 2 && words.includes(stem)).length;
      const isTerm = passage.matches("dt") && words.trim() === phrase;
      const hasPhrase = words.includes(` ${phrase} `);
      const asTyped = text.includes(typed.join(" "));
      return 1000 * isTerm + 100 * hasPhrase + 4 * whole + 2 * partial + asTyped;
    }

    let best = null;
    let bestScore = 0;
    for (const passage of root.querySelectorAll(PASSAGES)) {
      const points = passage.closest(UNSEARCHED) ? 0 : score(passage);
      if (points > bestScore) {
        best = passage;
        bestScore = points;
      }
    }
    return best;
  }

  function excerpt(html, query, anchor) {
    const page = new DOMParser().parseFromString(html, "text/html");
    const root = page.getElementById(anchor.slice(1)) ?? page.querySelector("article");
    let passage = bestPassage(root, query) ?? root.querySelector("p") ?? root;
    if (passage.matches(".glossary dt")) passage = passage.nextElementSibling; // its definition

    const text = textOf(passage, plainFormula);
    const places = stems(query).map((stem) => text.toLowerCase().indexOf(stem.replaceAll("_", "-")));
    const start = text.lastIndexOf(" ", Math.max(...places) - EXCERPT_LENGTH / 2) + 1;
    const end = text.indexOf(" ", start + EXCERPT_LENGTH);
    const shown = end < 0 ? text.slice(start) : `${text.slice(start, end)} …`;
    const textContent = start ? `… ${shown}` : shown;
    return Object.assign(document.createElement("p"), { className: "context", textContent });
  }

  addEventListener("DOMContentLoaded", () => {
    // Sphinx would mark a word inside the LaTeX, which then could not be typeset.
    document.querySelectorAll(".math").forEach((formula) => formula.classList.add("nohighlight"));

    const query = new URLSearchParams(location.search).get("q");
    const results = document.getElementById("search-results");
    if (!query || !results) return;
    const parse = Search._parseQuery;
    Search._parseQuery = (typed) => parse(asIndexed(typed));
    Search.makeSearchSummary = (html, _stems, anchor) => excerpt(html, query, anchor);
    new MutationObserver(() => {
      for (const link of results.querySelectorAll("li > a")) link.search = new URLSearchParams({ passage: query });
    }).observe(results, { childList: true, subtree: true });
  }, { capture: true }); // before Sphinx starts its search

  addEventListener("load", async () => {
    const query = new URLSearchParams(location.search).get("passage");
    if (!query) return;
    await window.MathJax?.startup?.promise; // formulas move the text
    const named = document.querySelector(":target");
    if (named) return named.scrollIntoView({ behavior: "instant" });

    const passage = bestPassage(document.querySelector("article"), query);
    if (!passage) return;
    for (const fold of document.querySelectorAll("article details")) {
      if (fold.contains(passage)) fold.open = true;
    }
    passage.classList.add("highlighted");
    const fits = passage.offsetHeight < innerHeight;
    passage.scrollIntoView({ block: fits ? "center" : "start", behavior: "instant" });
  });
})();
