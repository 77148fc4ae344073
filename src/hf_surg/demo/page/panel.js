// Gradio runs this once for each panel, and supplies `element` and `trigger`.
element.addEventListener("click", (event) => {
  const button = event.target.closest("[data-pick]");
  // The second half of a double click would answer the next question unseen.
  if (button && !(event.detail > 1 && "answer" in button.dataset)) {
    trigger("select", { ...button.dataset });
  }
  const jump = event.target.closest("[data-jump]");
  if (jump) {
    const row = element.querySelector(`[data-step="${jump.dataset.jump}"]`);
    row.focus({ preventScroll: true });
    const list = row.closest(".scroll");
    list.scrollTop = row.offsetTop - list.clientHeight / 2;
    row.scrollIntoView({ block: "nearest" });
  }
});
