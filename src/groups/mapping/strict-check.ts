import { type Raw, toText } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, type Json, type JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import { listParameters, listRootSchemas } from "./parameters.ts";
import { createSchemaCheck } from "./schema-check.ts";

/** Whether some object in the text has a key twice: the text then has more colons than the parsed value has members. */
export function hasRepeatedKey(json: string, value: Json): boolean {
  let members = 0;
  let inString = false;
  for (let i = 0; i < json.length; i++) {
    const character = json[i];
    if (character === "\\") i++;
    else if (character === '"') inString = !inString;
    else if (character === ":" && !inString) members++;
  }
  const containers = [value];
  for (const container of containers) {
    const children = Object.values(container as JsonObject);
    if (!Array.isArray(container)) members -= children.length;
    for (const child of children) if (typeof child === "object" && child !== null) containers.push(child);
  }
  return members > 0;
}

/**
 * Gives a function that throws, or rejects, unless the arguments fit an `inputSchema` override. A parameter that the
 * override does not mention is refused, since leaving it out of the schema is how a user hides it.
 */
export function createStrictCheck(
  schema: JsonObject,
  describe: (problems: string[]) => string,
): (args: Raw) => void | Promise<void> {
  const declared = listParameters(schema);
  const roots = [...listRootSchemas(schema)];
  const isOpen = roots.some((root) => root.additionalProperties ?? root.unevaluatedProperties);
  const names = new Set([...declared.keys(), ...roots.flatMap((root) => root.required ?? []).map(String)]);
  const patterns = roots.flatMap((root) =>
    Object.keys(asObject(root.patternProperties)).map((pattern) => ({ pattern })),
  );
  // A pattern can be slow, so names are matched against it inside the schema check, which can be stopped.
  const closed: JsonObject = {
    allOf: [...[schema.allOf ?? []].flat(), { propertyNames: { anyOf: [{ enum: [...names] }, ...patterns] } }],
  };
  const check = createSchemaCheck(isOpen || patterns.length === 0 ? schema : { ...schema, ...closed }, true);
  const judge = (problems: string[]): void => {
    if (problems.length > 0) throw new ProxyError("refused", describe(problems));
  };
  return (args) => {
    const text = toText(args);
    const value: JsonObject = JSON.parse(text);
    const unknown = isOpen || patterns.length > 0 ? undefined : Object.keys(value).find((name) => !names.has(name));
    if (unknown !== undefined)
      throw new ProxyError(
        "refused",
        `This tool has no parameter "${unknown}".${didYouMean(unknown, declared.keys())}`,
      );
    // The check reads the last of two equal keys, and the backend might read the first.
    if (hasRepeatedKey(text, value)) throw new ProxyError("refused", "The arguments have the same key twice.");
    const problems = check(args);
    return problems instanceof Promise ? problems.then(judge) : judge(problems);
  };
}
