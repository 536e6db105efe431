// The bearer token, which all the tabs of this origin share. Unlike a cookie, it goes to no other port.
import { Store } from "../lib/store";

const key = "poold.token";

export const token = new Store(localStorage.getItem(key));
/** Why there is no token any more. */
export const signOutReason = new Store("");

export function setToken(secret: string) {
  localStorage.setItem(key, secret);
  signOutReason.set("");
  token.set(secret);
}

export function forgetToken(reason = "") {
  // Another tab may have signed in afresh just now.
  if (localStorage.getItem(key) === token.value) localStorage.removeItem(key);
  signOutReason.set(reason);
  token.set(null);
}

addEventListener("storage", () => {
  if (localStorage.getItem(key) !== token.value) token.set(localStorage.getItem(key));
});
