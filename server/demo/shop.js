// The demonstration shop: its choice of customer, its two languages, and what any shop's page does for the widget.
//
// The server has put the chosen customer's token into the widget's tag, as a shop's own server would.

const address = new URL(location.href);
const asked = address.searchParams.get("language") ?? navigator.language;
const isChinese = asked.startsWith("zh");

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Loads the page again with one parameter changed, or left out if it is empty. @param {string} name @param {string} value */
function reloadWith(name, value) {
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  address.hash = "";
  location.assign(address);
}

function showLanguage() {
  const toggle = part("language");
  toggle.textContent = isChinese ? "English" : "中文";
  toggle.lang = isChinese ? "en" : "zh-CN";
  toggle.addEventListener("click", () => reloadWith("language", isChinese ? "en" : "zh"));
  if (!isChinese) return;
  document.documentElement.lang = "zh-CN";
  for (const element of document.querySelectorAll("[data-zh]")) element.textContent = element.getAttribute("data-zh");
}

function showCustomers() {
  const choice = /** @type {HTMLSelectElement} */ (part("customer"));
  /** @type {string[]} */
  const names = JSON.parse(choice.dataset.customers ?? "[]");
  const guest = isChinese ? "访客（未登录）" : "Guest, not signed in";
  choice.append(...names.map((name, index) => new Option(name, String(index))), new Option(guest, "guest"));
  choice.value = address.searchParams.get("customer") ?? "0";
  choice.addEventListener("change", () => reloadWith("customer", choice.value));
  part("account").textContent = choice.selectedOptions[0].text;
}

showLanguage();
showCustomers();
for (const question of document.querySelectorAll(".questions button")) {
  question.addEventListener("click", () => window.ReachChat?.open(question.textContent));
}
window.addEventListener("reach:expired", async () => {
  const response = await fetch(`demo/token${address.search}`);
  if (response.ok) window.ReachChat?.signIn((await response.json()).token);
});
