import { Role } from "poold/daemon_service_pb";
import { api, authorization, messageOf } from "../api/clients";
import { setToken, signOutReason, token } from "../api/token";
import { replace } from "../lib/route";
import { useStore } from "../lib/store";
import { Field, Form, type Values } from "../ui/form";
import { Logo } from "./logo";

/** Trades the code of `poolctl console`, if the URL has one, for a token. */
export async function redeemCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return;
  replace("#/");
  try {
    setToken((await api.console.signIn({ code })).secret);
  } catch (error) {
    if (!token.value) signOutReason.set(messageOf(error));
  }
}

async function signIn(values: Values) {
  const secret = values.text("token") ?? "";
  if (!/^[!-~]+$/.test(secret)) throw new Error("that is not a token");
  const { role } = await api.daemon.getCaller({}, { headers: authorization(secret) });
  if (role === Role.NODE) throw new Error("a node's token cannot use the console");
  setToken(secret);
}

export function SignIn() {
  const reason = useStore(signOutReason);
  return (
    <main class="sign-in">
      <Logo />
      <h1>Sign in</h1>
      {reason && (
        <p class="notice" data-tone="warn" role="alert">
          {reason}
        </p>
      )}
      <p>
        Run <code>poolctl console</code> to open this page signed in, or paste a token from{" "}
        <code>poolctl token create</code>.
      </p>
      <Form action="Sign in" onSubmit={signIn}>
        <Field name="token" label="Token" isSecret required />
      </Form>
    </main>
  );
}
