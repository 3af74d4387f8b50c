import { chmodSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { bin } from "../package.json";
import { bundle } from "./bundle.ts";
import { writeJsonSchemas } from "./json-schemas.ts";
import { thirdPartyNotices } from "./notices.ts";

rmSync("dist", { recursive: true, force: true });
const sources = await bundle("dist");
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", thirdPartyNotices(sources));
writeJsonSchemas("dist");
for (const command of Object.values(bin).filter(existsSync)) chmodSync(command, 0o755);
