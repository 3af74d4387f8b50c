import { expect, test } from "bun:test";
import type { IncomingMessage } from "node:http";
import { toPublicPath } from "../../../src/frontend/http/prefix.ts";

const statusBelow = (prefix?: string) =>
  toPublicPath({ headers: { "x-forwarded-prefix": prefix } } as unknown as IncomingMessage, "/status");

test("a prefix counts only if it is a plain path", () => {
  for (const prefix of ["/a/b-c", "/a/b-c/"]) expect(statusBelow(prefix)).toBe("/a/b-c/status");
  for (const prefix of [undefined, "", "/", "a", "//host", "/\\host", "http://host", '/a"', "/a; Domain=b", "/a, /b"])
    expect(statusBelow(prefix)).toBe("/status");
});
