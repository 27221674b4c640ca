// Keeps a page fresh without disturbing a person who reads it or types in it.

const REFRESH_MS = 2000;
const language = document.documentElement.lang;
const live = document.getElementById("live");
const stale = document.getElementById("stale");
let fetchedAt = performance.now();

/** Changes `shown` to match `fresh` in place, so that focus, selection and scroll stay. */
function morph(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) {
    shown.replaceWith(fresh);
  } else if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (!shown.matches("input:not([type=hidden]), select")) {
    for (const { name } of [...shown.attributes]) {
      if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    morphChildren(shown, [...fresh.childNodes]);
  }
}

/** A row with an id stays the same element when others come or go around it. */
function morphChildren(parent, children) {
  const ids = new Set(children.map((child) => child.id));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  children.forEach((child, index) => {
    const here = parent.childNodes[index] ?? null;
    const own = child.id ? parent.children.namedItem(child.id) : here;
    if (own !== here || !own) parent.insertBefore(own ?? child, here);
    if (own) morph(own, child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden && live.ariaPressed === "true") {
    try {
      const headers = { "Sluza-Page-Language": language };
      const reply = await fetch(location.href, { headers, signal: AbortSignal.timeout(15000) });
      if (reply.redirected) return location.reload();
      stale.hidden = reply.ok;
      if (reply.ok) {
        const page = new DOMParser().parseFromString(await reply.text(), "text/html");
        morph(document.getElementById("main"), page.getElementById("main"));
        // Another tab may have logged in with another key.
        morph(document.querySelector(".account form"), page.querySelector(".account form"));
        fetchedAt = performance.now();
      }
    } catch {
      stale.hidden = false;
    }
  }
  // A slow search is asked for less often.
  setTimeout(refresh, Math.max(REFRESH_MS, 10 * (performance.now() - began)));
}

function countDown() {
  for (const timer of document.querySelectorAll(".countdown")) {
    const left = Math.max(0, Number(timer.dataset.seconds) - Math.floor((performance.now() - fetchedAt) / 1000));
    timer.textContent = `${left < 60 ? "" : `${Math.floor(left / 60)} min `}${left % 60} s`;
  }
}

if (live) {
  live.addEventListener("click", () => (live.ariaPressed = String(live.ariaPressed !== "true")));
  setTimeout(refresh, REFRESH_MS);
  setInterval(countDown, 250);
}

// Tabs share the cookie, so each puts its own language back before it asks for another page.
for (const event of ["click", "submit", "beforeunload"]) {
  // biome-ignore lint/suspicious/noDocumentCookie: it must be set before the request leaves.
  addEventListener(event, () => (document.cookie = `sluza_language=${language}; path=/; max-age=31536000; samesite=lax`));
}

// After Back, a browser may show what was typed later than the search whose rows are on the page.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[role=search]")) form.reset();
});

// The demo's link carries its key in the fragment, which no server sees. It is filled in, but the user submits it.
const key = document.getElementById("key");
if (key && location.hash.startsWith("#key=")) {
  key.value = location.hash.slice("#key=".length);
  history.replaceState(null, "", location.pathname + location.search);
}
