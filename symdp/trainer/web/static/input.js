// Shortcuts, and a guard against acting twice. The pages work without this file.

// The next page can arrive between the two clicks of a double click, with a new button under the pointer.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}, true);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  // A key that is held down acts once too.
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (control && !event.repeat) control.click();
});
