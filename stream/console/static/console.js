// Keeps the page live, and gives it keys. Every link and form also works without this.
"use strict";

const PAUSE = 1000; // milliseconds between questions to the server
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const revisionOf = (page) => page.querySelector("meta[name=revision]")?.content;
const rows = () => all("[data-row]");
const focusRow = (place) => rows()[Math.max(0, Math.min(place, rows().length - 1))]?.querySelector("a").focus();

let revision = revisionOf(document);
const shown = new Map(all("[data-live]").map((part) => [part.id, part.innerHTML]));

// Text that is being selected, and a list that is being chosen from, stay as they are.
const isInUse = (part) =>
  (part.matches("select") && part === document.activeElement) ||
  (!getSelection().isCollapsed && part.contains(getSelection().anchorNode));

async function refresh() {
  const answer = await fetch("/revision");
  if (answer.redirected) return location.reload(); // to sign in again
  if (!revision || (await answer.json()).revision === revision) return;
  const text = await (await fetch(location.href, { headers: { "Refresh-Of": revision } })).text();
  const page = new DOMParser().parseFromString(text, "text/html");
  const focused = document.activeElement.id;
  const changed = all("[data-live]", page).filter((fresh) => shown.get(fresh.id) !== fresh.innerHTML);
  const ready = changed.filter((fresh) => !isInUse(document.getElementById(fresh.id)));
  for (const fresh of ready) {
    shown.set(fresh.id, fresh.innerHTML);
    document.getElementById(fresh.id).replaceChildren(...fresh.childNodes);
  }
  if (ready.length === changed.length) revision = revisionOf(page) ?? revision;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepLive() {
  const banner = document.getElementById("offline");
  try {
    if (!document.hidden) await refresh();
    banner.hidden = true;
  } catch {
    banner.hidden = false;
  }
  setTimeout(keepLive, revision === "always" ? 2 * PAUSE : PAUSE);
}
setTimeout(keepLive, PAUSE);

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open")) return;
  if (event.target.matches("input, select")) {
    if (key === "escape") event.target.blur();
    return;
  }
  const row = event.target.closest("[data-row]");
  if (key === "j" || key === "k") return focusRow(rows().indexOf(row) + (key === "j" ? 1 : -1));
  const control =
    all("[data-row-key]", row ?? document.head).find((own) => own.dataset.rowKey === key) ??
    all("[data-key]").find((own) => own.dataset.key === key);
  if (!control || event.repeat) return; // a key that is held must not judge one incident after another
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
});

// After a verdict in the list, carry on with the row that followed.
document.addEventListener("submit", (event) => {
  const row = event.target.closest("[data-row]");
  if (row) sessionStorage.next = (row.nextElementSibling ?? row).querySelector("a").id;
});
document.getElementById(sessionStorage.next)?.focus();
delete sessionStorage.next;

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submits] select")) event.target.form.requestSubmit();
});
document.querySelector("[data-dismiss]")?.addEventListener("click", (event) => event.target.parentNode.remove());
