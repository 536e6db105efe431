// Calls the daemon with the Connect project's own client, in JSON and in binary.
// Arguments: the API's descriptors, the daemon's URL, and an admin's token.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

const [descriptors, baseUrl, token] = process.argv.slice(2);
const api = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(descriptors)));
const options = { headers: { authorization: `Bearer ${token}` }, timeoutMs: 60_000 };
const NOT_FOUND = 3;

async function all(stream) {
  const messages = [];
  for await (const message of stream) messages.push(message);
  return messages;
}

function isMissing(error) {
  const [detail] = error.findDetails(api.getMessage("poold.v1.Error"));
  return error.code === Code.NotFound && detail.reason === NOT_FOUND && detail.message === error.rawMessage;
}

for (const useBinaryFormat of [false, true]) {
  const transport = createConnectTransport({ baseUrl, useBinaryFormat });
  const tasks = createClient(api.getService("poold.v1.TaskService"), transport);

  const spec = {
    work: { case: "command", value: { shell: "echo héllo" } },
    labels: { "a b": "" },
    timeout: { seconds: 90n, nanos: 5000 },
  };
  const { task } = await tasks.submitTask({ spec, waitForResult: true }, options);
  assert.deepEqual([task.spec.labels, task.spec.timeout.nanos], [spec.labels, 5000]);
  const [output, end] = await all(tasks.readOutput({ id: task.id }, options));
  assert.equal(new TextDecoder().decode(output.chunks[0].data), "héllo\n");
  assert.equal(end.result.exitCode, 0);

  await assert.rejects(tasks.getTask({ id: 999n }, options), isMissing);
  await assert.rejects(all(tasks.readOutput({ id: 999n }, options)), isMissing);
  await assert.rejects(tasks.getTask({ id: task.id }), { code: Code.Unauthenticated });
}
