import { format, type OutputUnit, type Schema, Validator } from "@cfworker/json-schema";
import type { Json, JsonObject } from "../../system/json.ts";

const MAX_PROBLEMS = 5;
const MAX_PROBLEM_LENGTH = 300;

// The library's own expression for `url` takes exponential time on a host without a dot, and refuses private hosts.
format.url = (text) => /^(https?|ftp):\/\/\S+$/i.test(text) && URL.canParse(text);

/** The validator reports each failure again for every schema above it; only the innermost say what is wrong. */
function describeErrors(errors: OutputUnit[]): string[] {
  const isWrapper = ({ keyword, keywordLocation }: OutputUnit, i: number): boolean =>
    keyword === "if" || errors[i + 1]?.keywordLocation.startsWith(`${keywordLocation}/`) === true;
  const lines = errors
    .slice(0, 10 * MAX_PROBLEMS)
    .filter((error, i) => !isWrapper(error, i))
    .map(({ instanceLocation, keyword, error }) => {
      const where = decodeURI(instanceLocation).slice(2).replaceAll("/", ".") || "arguments";
      // "Instance" is JSON Schema's word for the value, and means nothing to most readers.
      const problem = error.replace(/^Instance type/, "The type").replace(/^Instance/, "It");
      return `${where}: ${keyword === "false" ? "is not allowed." : problem}`.slice(0, MAX_PROBLEM_LENGTH);
    });
  return [...new Set(lines)].slice(0, MAX_PROBLEMS);
}

/**
 * Gives a function that lists how a value fails the schema. That function throws if the schema cannot be evaluated, as
 * with a reference that leads nowhere.
 */
export function createValidator(schema: JsonObject, formatAssertions: boolean): (value: Json) => string[] {
  let validator: Validator | undefined;
  return (value) => {
    // The library writes its own notes into the schema that it is given.
    validator ??= new Validator(structuredClone(schema) as Schema, { formatAssertions });
    return describeErrors(validator.validate(value).errors);
  };
}
