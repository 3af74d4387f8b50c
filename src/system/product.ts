import { version } from "../../package.json";

export const PRODUCT = { name: "mcp-proxy", version };
