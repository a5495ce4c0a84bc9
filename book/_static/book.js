// A figure that is too small to read grows in its box when tapped. Any other opens at full size.
addEventListener("DOMContentLoaded", () => {
  for (const box of document.querySelectorAll(".figure-box")) {
    const image = box.querySelector("img");
    const link = Object.assign(document.createElement("a"), { href: image.src, className: "enlarge" });
    link.append(image);
    box.replaceChildren(link);

    const readableWidth = parseFloat(box.style.getPropertyValue("--readable-width"));
    new ResizeObserver(() => {
      if (box.classList.contains("enlarged")) return;
      const nearlyReadable = 0.9 * readableWidth; // a gain of under a tenth is not worth a tap
      box.classList.toggle("too-small", image.getBoundingClientRect().width < nearlyReadable);
    }).observe(image);

    link.addEventListener("click", (event) => {
      if (!box.classList.contains("too-small")) return;
      event.preventDefault();
      const tapped = Math.max(event.clientX - box.getBoundingClientRect().left, 0);
      box.classList.toggle("enlarged");
      box.scrollLeft = tapped * (box.scrollWidth / box.clientWidth - 1); // that spot stays under the finger
    });
  }
});

// In a table, a long name may break after an underscore or the like, and never inside a number.
addEventListener("DOMContentLoaded", () => {
  for (const element of document.querySelectorAll("table.table :is(p, .pre)")) {
    for (const node of [...element.childNodes]) {
      if (node.nodeType !== Node.TEXT_NODE || !/\S{13}/.test(node.data)) continue;
      const parts = node.data.split(/(?<=[_=(/]|[a-z][.-])|(?<=[a-z])(?=[A-Z])/);
      node.replaceWith(...parts.flatMap((part) => [document.createElement("wbr"), part]).slice(1));
    }
  }
});

// The theme leaves a phone's drawer open over the section that was chosen in it.
addEventListener("click", ({ target }) => target.closest("dialog a[href]")?.closest("dialog").close());
