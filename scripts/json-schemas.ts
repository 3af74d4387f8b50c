import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { backendsFileSchema, groupsFileSchema } from "./config-schemas.ts";

/** Writes the JSON Schemas with which editors complete and check the two config files. */
export function writeJsonSchemas(outdir: string): void {
  mkdirSync(outdir, { recursive: true });
  for (const [name, schema] of Object.entries({ "backend-servers": backendsFileSchema, groups: groupsFileSchema })) {
    // Draft 7 is the newest that every editor reads in full. The two extra keys stop VS Code from flagging JSONC.
    const json = { ...z.toJSONSchema(schema, { target: "draft-7" }), allowComments: true, allowTrailingCommas: true };
    writeFileSync(join(outdir, `${name}.schema.json`), `${JSON.stringify(json, null, 2)}\n`);
  }
}
