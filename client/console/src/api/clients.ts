// The daemon's services, over the Connect protocol.
import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ActivityService } from "poold/activity_service_pb";
import { ConsoleService } from "poold/console_service_pb";
import { DaemonService } from "poold/daemon_service_pb";
import { NodeService } from "poold/node_service_pb";
import { PoolService } from "poold/pool_service_pb";
import { ScheduleService } from "poold/schedule_service_pb";
import { TaskService } from "poold/task_service_pb";
import { capitalized, printable } from "../lib/format";
import { token } from "./token";

export const authorization = (secret = token.value) => ({ authorization: `Bearer ${secret}` });

const addToken: Interceptor = (next) => (request) => {
  const isSigningIn = request.method === ConsoleService.method.signIn || request.header.has("authorization");
  if (!isSigningIn) request.header.set("authorization", authorization().authorization);
  return next(request);
};

const transport = createConnectTransport({ baseUrl: ".", useBinaryFormat: true, interceptors: [addToken] });

export const api = {
  activity: createClient(ActivityService, transport),
  console: createClient(ConsoleService, transport),
  daemon: createClient(DaemonService, transport),
  nodes: createClient(NodeService, transport),
  pools: createClient(PoolService, transport),
  schedules: createClient(ScheduleService, transport),
  tasks: createClient(TaskService, transport),
};

export const hasCode = (error: unknown, code: Code) => error instanceof ConnectError && error.code === code;

/** This is how fetch reports a connection that failed. */
const isNetworkError = (error: unknown) => error instanceof ConnectError && error.cause instanceof TypeError;

/** Whether the same call may work once the server is back. */
export const isOutage = (error: unknown) => isNetworkError(error) || hasCode(error, Code.Unavailable);

export function messageOf(error: unknown) {
  if (isNetworkError(error)) return "The server cannot be reached";
  return capitalized(printable(ConnectError.from(error).rawMessage));
}

/** Reads a list to its end. */
export async function allPages<Page extends { nextPageToken: string }>(
  read: (request: { pageSize: number; pageToken: string }) => Promise<Page>,
) {
  const pages: Page[] = [];
  do {
    pages.push(await read({ pageSize: 1000, pageToken: pages.at(-1)?.nextPageToken ?? "" }));
  } while (pages.at(-1)?.nextPageToken);
  return pages;
}
