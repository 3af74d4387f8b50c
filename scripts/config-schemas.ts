// The two config files as zod schemas. They take their keys from the tables that the loader checks against, which do
// without zod to keep it off the start-up path.

import { z } from "zod";
import * as shapes from "../src/config/shapes.ts";
import * as texts from "./config-descriptions.ts";

const scalar = z.union([z.string(), z.number(), z.boolean()]);

export const KIND_SCHEMAS: Record<keyof typeof shapes.KINDS, z.ZodType> = {
  anything: z.unknown(),
  text: z.string(),
  name: z.string().min(1),
  flag: z.boolean(),
  list: z.array(z.unknown()),
  object: z.record(z.string(), z.unknown()),
  seconds: z.number().positive(),
  secondsOrZero: z.number().nonnegative(),
  count: z.int().positive(),
  countOrZero: z.int().nonnegative(),
  texts: z.array(z.string()),
  scalars: z.array(scalar),
  scalarsByName: z.record(z.string(), scalar),
  flagOrTexts: z.union([z.boolean(), z.array(z.string())]),
  textOrTexts: z.union([z.array(z.string()), z.string()]),
};

const schemaByField = new Map<shapes.Field, z.ZodType>(
  Object.entries(shapes.KINDS).map(([kind, field]) => [field, KIND_SCHEMAS[kind as keyof typeof shapes.KINDS]]),
);

interface Details {
  required?: string[];
  /** The schemas of the keys that hold objects of ours. */
  inner?: Record<string, z.ZodType>;
}

function keysOf(
  shape: shapes.Shape,
  descriptions: Record<string, string>,
  { required = [], inner = {} }: Details = {},
): Record<string, z.ZodType> {
  return Object.fromEntries(
    Object.entries(shape).map(([key, field]) => {
      const schema = (inner[key] ?? schemaByField.get(field) ?? z.enum(field.choices ?? [])).describe(
        descriptions[key] ?? "",
      );
      return [key, required.includes(key) ? schema : schema.optional()];
    }),
  );
}

function variantsOf(variants: Record<string, shapes.Variant>, inner?: Details["inner"]): z.ZodType[] {
  return Object.entries(variants).map(([type, { shape, required }]) =>
    z.strictObject({
      type: z.literal(type).describe(texts.TYPES[type as keyof typeof texts.TYPES]),
      ...keysOf(shape, texts.MAPPING, { required, inner }),
    }),
  );
}

function eitherKey(...keys: string[]): { anyOf: { required: string[] }[] } {
  return { anyOf: keys.map((key) => ({ required: [key] })) };
}

const oauth = z.looseObject(keysOf(shapes.OAUTH, texts.OAUTH));
const backend = z
  .looseObject(keysOf(shapes.BACKEND, texts.BACKEND, { inner: { oauth } }))
  .meta(eitherKey("command", "url"));

export const backendsFileSchema = z
  .looseObject(
    keysOf(shapes.BACKENDS_ROOT, texts.BACKENDS_ROOT, {
      inner: { mcpServers: z.record(z.string(), backend), cli: z.looseObject(keysOf(shapes.CLI, texts.CLI)) },
    }),
  )
  .meta({ title: "mcp-proxy backends" });

const noOverride = z.strictObject({});
const mappings = z.record(z.string(), z.union(variantsOf(shapes.RULES)));
const tool = z.strictObject(
  keysOf(shapes.TOOL, texts.TOOL, {
    required: ["serverName", "originalName"],
    inner: {
      annotations: z.looseObject(keysOf(shapes.ANNOTATIONS, texts.ANNOTATIONS)),
      argumentMapping: z.union([...variantsOf(shapes.ARGUMENT_MAPPINGS, { mappings }), noOverride]),
      resultMapping: z.union([...variantsOf(shapes.RESULT_MAPPINGS), noOverride]),
    },
  }),
);
const resource = z
  .strictObject(keysOf(shapes.RESOURCE, texts.RESOURCE, { required: ["serverName"] }))
  .meta(eitherKey("uri", "originalUri"));
const prompt = z.strictObject(keysOf(shapes.PROMPT, texts.PROMPT, { required: ["serverName", "name"] }));
const group = z.strictObject(
  keysOf(shapes.GROUP, texts.GROUP, {
    inner: { tools: z.array(tool), resources: z.array(resource), prompts: z.array(prompt) },
  }),
);

export const groupsFileSchema = z
  .strictObject(keysOf(shapes.GROUPS_ROOT, texts.GROUPS_ROOT, { inner: { groups: z.record(z.string(), group) } }))
  .meta({ title: "mcp-proxy groups" });
