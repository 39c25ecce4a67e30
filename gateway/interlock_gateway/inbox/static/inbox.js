// The pages work without this script. It adds the session's proof, live updates and local times.
"use strict";

const PROOF = "interlock-proof";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const proof = () => localStorage.getItem(PROOF) ?? "none";
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

async function get(url) {
  const answer = await fetch(url, { headers: { [PROOF]: proof() }, signal: AbortSignal.timeout(30_000) });
  return answer.text();
}

// A navigation cannot carry the proof, so the gateway sent an empty page. Fetching the real one
// synchronously has it whole before it loads, which keeps Back and its scroll position working.
function unlock() {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader(PROOF, proof());
  request.send();
  const page = parse(request.responseText);
  document.title = page.title;
  document.body = page.body;
  history.replaceState(null, "", request.responseURL + location.hash);
}

let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.submitter?.formMethod === "dialog") return;
  if (!form.matches(".evidence")) {
    // A second tap would be refused as a second vote, or as a link already used.
    if (event.timeStamp - sentAt < 3000) return event.preventDefault();
    sentAt = event.timeStamp;
  }
  if (form.dataset.signIn === "") return;
  if (form.dataset.signIn === "with-proof") {
    localStorage.setItem(PROOF, crypto.getRandomValues(new Uint32Array(8)).join("-"));
  }
  const input = form.elements.proof ?? form.appendChild(document.createElement("input"));
  Object.assign(input, { type: "hidden", name: "proof", value: proof() });
});

// Times

const FORMATS = {
  full: { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  day: { month: "short", day: "numeric" },
  clock: { hour: "numeric", minute: "2-digit" },
};
let clockOffset = 0; // the gateway's clock decides expiry, and this device's may be wrong

function showTimes() {
  for (const time of all("time")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const style = time.dataset.style;
    time.textContent = moment.toLocaleString([], { ...FORMATS[style], ...(style === "full" && { year }) });
    time.title = time.dateTime;
  }
}

function countDown() {
  for (const span of all("[data-until]")) {
    const seconds = Math.max(0, Math.floor((span.dataset.until - Date.now() - clockOffset) / 1000));
    const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "m"]]
      .filter(([count]) => count >= 1)
      .map(([count, unit]) => Math.floor(count) + unit);
    const words = parts.slice(0, 2).join(" ") || `${seconds}s`;
    if (span.textContent !== words) span.textContent = words;
  }
}

// Choosing several

function countTicks() {
  const boxes = all("input[name=id]");
  const ticked = boxes.filter((box) => box.checked).length;
  for (const span of all("[data-ticked]")) span.textContent = ticked;
  for (const box of all("[data-tick-all]")) box.checked = ticked === boxes.length;
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all]")) {
    for (const box of all("input[name=id]")) box.checked = target.checked;
  }
  if (target.matches("[data-on-change] select")) target.form.requestSubmit();
  countTicks();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of all(".account[open]")) menu.open = menu.contains(target);
});

// Live updates

const served = new Map(); // each live region as the gateway last sent it

function update(page) {
  if ("signedOut" in page.body.dataset) return location.assign(location.pathname + location.search);
  if (!page.body.dataset.changes) throw new Error("the gateway sent an error page");
  const focused = document.activeElement;
  const ticked = all("input[name=id]:checked").map((box) => box.id);
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.getAttribute("id")); // a field may shadow `.id`
    const version = fresh.dataset.key ?? fresh.outerHTML;
    const inUse = region.contains(focused) && focused.matches("select, [type=search]");
    if (inUse || served.get(region) === version) continue;
    served.set(region, version);
    region.className = fresh.className;
    region.replaceChildren(...fresh.childNodes);
  }
  for (const box of all("input[name=id]")) box.checked = ticked.includes(box.id);
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  // Facts are never swapped under a reader's eyes, so a form that has just arrived is bound to the
  // old ones. Its vote is refused, by a page that shows the new.
  for (const input of all("input[name=basis]")) input.value = document.body.dataset.basis;
  if (page.body.dataset.basis !== document.body.dataset.basis) {
    if (!document.body.dataset.basis) return location.reload();
    document.getElementById("changed").hidden = false;
  }
  document.title = page.title;
  showTimes();
  countTicks();
}

// Short calls, since a held connection ties up one of a browser's six, and proxies cut it.
async function follow() {
  let { version } = document.body.dataset;
  let refreshedAt = Date.now();
  for (;;) {
    await pause(1000);
    if (document.hidden) continue;
    try {
      // Halts and the passing of time change a page without changing its version.
      const isOld = Date.now() - refreshedAt > 30_000;
      if (isOld || (await get(document.body.dataset.changes)) !== version) {
        const page = parse(await get(location.href));
        update(page);
        [version, refreshedAt] = [page.body.dataset.version, Date.now()];
      }
      document.getElementById("offline").hidden = true;
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
}

if ("locked" in document.body.dataset) unlock();
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address);
clockOffset = document.body.dataset.now - Date.now();
for (const region of all("[data-live]")) served.set(region, region.dataset.key ?? region.outerHTML);
document.body.classList.add("scripted");
showTimes();
countTicks();
setInterval(countDown, 1000);
if (document.body.dataset.changes) follow();
document.querySelector("[data-at-once]")?.requestSubmit();
