// Light or dark: as the system has it, until the user chooses the other.
import { Store } from "../lib/store";

const key = "poold.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const ofSystem = () => (systemIsDark.matches ? "dark" : "light");

export const theme = new Store("");

function apply() {
  const chosen = localStorage.getItem(key) ?? ofSystem();
  document.documentElement.dataset.theme = chosen;
  theme.set(chosen);
}

export function switchTheme() {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === ofSystem()) localStorage.removeItem(key);
  else localStorage.setItem(key, other);
  apply();
}

systemIsDark.addEventListener("change", apply);
addEventListener("storage", apply);
apply();
