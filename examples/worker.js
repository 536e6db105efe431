// A warm worker for Node.js 18, on protocol 2. Replace handle() with your function.
"use strict";
const net = require("node:net");

// Throw an error with `permanent: true` to fail for good, or with `retryAfterMs` to be tried then.
async function handle(payload, call) {
  const words = payload.toString().split(/\s+/).filter(Boolean);
  if (words.length === 0) throw Object.assign(new Error("there are no words"), { permanent: true });
  return words.map((word, done) => {
    call.progress(done, words.length, word);
    return word.toUpperCase();
  }).join(" ");
}

const HEADER_SIZE = 13; // Kind, task id, length of the body.

function u64(number) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt(number));
  return bytes;
}

function serve(work) {
  const channel = new net.Socket({ fd: 3 });

  function send(kind, id, ...parts) {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const length = Buffer.alloc(4);
    length.writeUInt32BE(body.length);
    channel.write(Buffer.concat([Buffer.from(kind), u64(id), length, body]));
  }

  async function answer(id, body) {
    const progress = (done, total = 0, message = "") => send("P", id, u64(done), u64(total), message);
    try {
      send("O", id, (await work(body.subarray(4), { id, attempt: body.readUInt32BE(0), progress })) ?? "");
    } catch (error) {
      send("D", id, error?.stack ?? "");
      if (error?.retryAfterMs >= 0) send("L", id, u64(Math.ceil(error.retryAfterMs)), String(error));
      else send(error?.permanent ? "F" : "E", id, String(error));
    }
  }

  let header = null;
  channel.on("readable", () => {
    while ((header ??= channel.read(HEADER_SIZE))) {
      const body = channel.read(header.readUInt32BE(9));
      if (!body) return;
      answer(header.readBigUInt64BE(1), body);
      header = null;
    }
  });
  channel.on("end", () => process.exit());
  send("R", 2);
}

module.exports = { serve };
if (require.main === module) serve(handle);
