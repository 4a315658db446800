/**
 * The one script. It keeps what was typed and ticked in the decision form for as long as the tab
 * lives, through links and reloads. Everything else works without it.
 */
export const KEEP_DRAFT = `
const form = document.getElementById("decision");
const boxes = [...form.querySelectorAll("[type=checkbox]")];
const kept = JSON.parse(sessionStorage.getItem(form.dataset.draft));
if (kept) {
  form.elements.reason.value = kept.reason;
  for (const box of boxes) box.checked = !kept.unticked.includes(box.value);
}
form.addEventListener("input", () => {
  const unticked = boxes.filter((box) => !box.checked).map((box) => box.value);
  const draft = { reason: form.elements.reason.value, unticked };
  sessionStorage.setItem(form.dataset.draft, JSON.stringify(draft));
});
`;
