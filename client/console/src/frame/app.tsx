import { Fragment } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { type Caller, CallerContext, HealthContext, rightsOf } from "../api/caller";
import { api } from "../api/clients";
import { lastChange, startFeed } from "../api/feed";
import { never, useQuery } from "../api/query";
import { token } from "../api/token";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { DialogHost } from "../ui/dialog";
import { Empty, Loaded, Loading } from "../ui/layout";
import { Toast } from "../ui/toast";
import { sections } from "./sections";
import { ServerNotice } from "./server-notice";
import { useShortcuts } from "./shortcuts";
import { SignIn } from "./sign-in";
import { TopBar } from "./top-bar";

// The feed does not say when health changes, so it is read with a message, at most this often.
const healthMilliseconds = 10_000;

export function App() {
  const secret = useStore(token);
  if (!isSecureContext) {
    return <Empty title="This address is not secure">Use HTTPS, or the address 127.0.0.1.</Empty>;
  }
  return secret ? <Session key={secret} /> : <SignIn />;
}

function Session() {
  // Screens wait for the feed, so that nothing changes unnoticed after they have read it.
  const [hasFeed, setHasFeed] = useState(false);
  useLayoutEffect(() => lastChange.subscribe((change) => setHasFeed(Boolean(change))), []);
  useLayoutEffect(startFeed, []);

  const identity = useQuery("caller", (options) => api.daemon.getCaller({}, options), never);
  const caller = useMemo(() => identity.data && rightsOf(identity.data), [identity.data]);
  const health = useQuery(
    "health",
    async (options) => ({ ...(await api.daemon.getHealth({}, options)), readAt: Date.now() }),
    (_, { readAt }) => Date.now() - readAt > healthMilliseconds,
  );
  return (
    <HealthContext.Provider value={health.data}>
      <ServerNotice />
      {caller ? (
        <Frame caller={caller} isReady={hasFeed && Boolean(health.data ?? health.error)} />
      ) : (
        <Loaded query={identity}>{Loading}</Loaded>
      )}
    </HealthContext.Provider>
  );
}

function Frame({ caller, isReady }: { caller: Caller; isReady: boolean }) {
  useShortcuts(caller);
  const place = useStore(route);
  const section = sections.find(({ path }) => path === place.section);
  return (
    <CallerContext.Provider value={caller}>
      <TopBar current={section?.under ?? section?.path} />
      <main>
        {!section ? (
          <Empty title="There is no such page">
            Go to the <a href="#/">overview</a>.
          </Empty>
        ) : section.isFor?.(caller) === false ? (
          <Empty title="Your role cannot use this page">Sign in with a token that has more rights.</Empty>
        ) : isReady ? (
          <Fragment key={`${place.section}/${place.item}`}>{section.screen(place)}</Fragment>
        ) : (
          <Loading />
        )}
      </main>
      <DialogHost />
      <Toast />
    </CallerContext.Provider>
  );
}
