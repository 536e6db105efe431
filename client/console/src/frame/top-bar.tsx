import { Role } from "poold/daemon_service_pb";
import { useCaller } from "../api/caller";
import { api } from "../api/clients";
import { outage } from "../api/feed";
import { forgetToken } from "../api/token";
import { printable, word } from "../lib/format";
import { useStore } from "../lib/store";
import { Logo } from "./logo";
import { linksFor } from "./sections";
import { showShortcuts } from "./shortcuts";
import { switchTheme } from "./theme";

function signOut() {
  // The browser forgets the token even if the server cannot be told.
  const forget = () => forgetToken();
  api.console.signOut({}, { timeoutMs: 3000 }).then(forget, forget);
}

export function TopBar({ current }: { current?: string }) {
  const caller = useCaller();
  const isLive = !useStore(outage);
  return (
    <header class="top-bar">
      <Logo />
      <nav>
        {linksFor(caller).map(({ path, title }) => (
          <a href={`#/${path}`} aria-current={path === current && "page"}>
            {title}
          </a>
        ))}
      </nav>
      <div class="actions">
        <span class="badge bare" data-tone={isLive ? "good" : "warn"}>
          {isLive ? "live" : "offline"}
        </span>
        <span class="caller minor">
          {caller.owner && `${printable(caller.owner)} · `}
          {word(Role, caller.role)}
        </span>
        <button class="quiet minor" title="Keys" aria-label="Keys" onClick={showShortcuts}>
          ?
        </button>
        <button class="quiet" title="Light or dark" aria-label="Light or dark" onClick={switchTheme}>
          <svg viewBox="0 0 16 16" width="14" aria-hidden>
            <circle cx="8" cy="8" r="7" fill="none" stroke="currentColor" stroke-width="1.5" />
            <path d="M8 1a7 7 0 0 0 0 14z" fill="currentColor" />
          </svg>
        </button>
        <button class="quiet" onClick={signOut}>
          Sign out
        </button>
      </div>
    </header>
  );
}
