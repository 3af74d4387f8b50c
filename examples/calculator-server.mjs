import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "calculator", version: "1.0.0" });
const inputSchema = { a: z.number().describe("The first number"), b: z.number().describe("The second number") };

const OPERATIONS = {
  add: ["Add two numbers.", (a, b) => a + b],
  subtract: ["Subtract the second number from the first.", (a, b) => a - b],
  multiply: ["Multiply two numbers.", (a, b) => a * b],
  divide: ["Divide the first number by the second.", (a, b) => a / b],
  power: ["Raise the first number to the power of the second.", (a, b) => a ** b],
};

for (const [name, [description, operate]] of Object.entries(OPERATIONS)) {
  server.registerTool(name, { description, inputSchema, annotations: { readOnlyHint: true } }, ({ a, b }) => {
    const answer = operate(a, b);
    if (!Number.isFinite(answer)) throw new Error(`${name}(${a}, ${b}) has no finite answer`);
    return { content: [{ type: "text", text: String(answer) }] };
  });
}

await server.connect(new StdioServerTransport());
