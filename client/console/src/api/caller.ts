// Who is signed in, and so what to offer. The daemon checks every call for itself.
import { type GetCallerResponse, type GetHealthResponse, Role } from "poold/daemon_service_pb";
import { createContext } from "preact";
import { useContext } from "preact/hooks";

export function rightsOf({ owner, role, pools, allowCommands }: GetCallerResponse) {
  const isAdmin = role === Role.ADMIN;
  const maySubmit = isAdmin || role === Role.SUBMITTER;
  return {
    owner,
    role,
    pools,
    isAdmin,
    maySubmit,
    mayRunCommands: isAdmin || allowCommands,
    mayManageDaemon: isAdmin && pools.length === 0,
    /** Whether it may change a task or schedule, and read its private parts. */
    controls: (thing: { owner: string }) => isAdmin || (maySubmit && thing.owner === owner),
  };
}

export type Caller = ReturnType<typeof rightsOf>;

export const CallerContext = createContext<Caller>(undefined!);
export const useCaller = () => useContext(CallerContext);

export const HealthContext = createContext<GetHealthResponse | undefined>(undefined);
export const useHealth = () => useContext(HealthContext);

export const ownerName = (owner: string) => owner || "(admin)";
