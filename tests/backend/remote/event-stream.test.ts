import { expect, test } from "bun:test";
import { createParser } from "eventsource-parser";
import fc from "fast-check";
import { EventStream } from "../../../src/backend/remote/event-stream.ts";
import type { Message } from "../../../src/protocol/message.ts";

function read(bytes: Buffer, step: number, maxBytes?: number) {
  const messages: Message[] = [];
  const position = {};
  const events = new EventStream((message) => messages.push(message), position, maxBytes);
  for (let at = 0; at < bytes.length; at += step) events.push(Buffer.from(bytes.subarray(at, at + step)));
  return { messages, position };
}

function methodIn(data: string) {
  try {
    return [JSON.parse(data).method];
  } catch {
    return [];
  }
}

test("finds the messages that a general parser finds, wherever the chunks end", () => {
  const line = fc.constantFrom(
    ...["", "", "", ": data: x", "event: message", "event:other", "event", "id: 1", "database: 1", "data:"],
    ...[
      'data: {"method":"é"}',
      'data:{"method":"b"}',
      'data: {"method":',
      'data: "c"}',
      'data: {"method":"d',
      'data:"}',
    ],
  );
  const text = fc.array(fc.tuple(line, fc.constantFrom("\n", "\r", "\r\n")), { maxLength: 40, size: "max" });
  const property = fc.property(text, fc.boolean(), fc.integer({ min: 1, max: 50 }), (lines, hasMark, step) => {
    const body = `${lines.flat().join("")}: end\n`;
    const expected: string[] = [];
    createParser({
      onEvent: ({ event = "message", data }) => event === "message" && expected.push(...methodIn(data)),
    }).feed(body);
    const { messages } = read(Buffer.from(hasMark ? `\ufeff${body}` : body), step);
    expect(messages.flatMap((message) => ("method" in message ? [message.method] : []))).toEqual(expected);
  });
  fc.assert(property, { seed: 5, numRuns: 1500 });
});

test("moves on to an event's id only once the event is whole", () => {
  const { position } = read(Buffer.from("id: one\nretry: 250\n\nretry: soon\nid: two\ndata: {"), 3);
  expect(position).toEqual({ lastEventId: "one", retryMs: 250 });
});

test("refuses an oversized message by its id and reads on", () => {
  const text = `data: {"result":{"v":"${"x".repeat(500)}"},"id":7}\n\ndata: {"method":"next"}\n\n`;
  expect(read(Buffer.from(text), 64, 100).messages).toMatchObject([{ problem: "size", id: "7" }, { method: "next" }]);
});
