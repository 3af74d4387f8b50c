import { chmodSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { bin } from "../package.json";
import { bundle } from "./bundle.ts";
import { thirdPartyNotices } from "./notices.ts";

rmSync("dist", { recursive: true, force: true });
const sources = await bundle("dist");
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", thirdPartyNotices(sources));
for (const command of Object.values(bin).filter(existsSync)) chmodSync(command, 0o755);
