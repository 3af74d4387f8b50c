import { byteLength, decodeString, joinMembers, type Members, type Raw, toText } from "../../protocol/raw.ts";
import { itemsOf, membersOf } from "../../protocol/split.ts";
import { explain } from "../../system/error.ts";
import { plural, toOneLine } from "../../system/printable.ts";
import { saveToPrivateFile } from "../../system/private-file.ts";

/** Old saved files are removed to make room, so a result with more than this would remove its own. */
const MAX_FILES = 100;
/** Viewers go by the extension. Only harmless ones are given, whatever type a backend claims. */
const EXTENSION =
  /^(?:image|audio|video|application)\/(?:x-)?(png|jpeg|gif|webp|bmp|wav|mp3|mp4|ogg|flac|pdf|zip|gzip)$/;

function isData([key, value]: [string, Raw]): boolean {
  return value !== "null" && !["isError", "resultType", "_meta"].includes(key);
}

/** A result's blocks as text. Binary ones are saved, and a line says where. */
export async function formatResult(result: Members, warnings: string[]): Promise<string> {
  let files = 0;
  let hasText = false;
  const save = async (base64: string, mimeType = "binary data", uri?: string): Promise<string> => {
    const bytes = Buffer.from(base64, "base64");
    const label = toOneLine(`[${uri === undefined ? "" : `${uri}, `}${mimeType}, ${plural(bytes.length, "byte")}]`);
    if (++files > MAX_FILES) return `${label} not saved: a result with this many files needs --json`;
    try {
      return `${label} saved to ${await saveToPrivateFile(bytes, EXTENSION.exec(mimeType)?.[1] ?? "bin")}`;
    } catch (error) {
      // The tool has run, so the rest of its result must still be shown.
      return `${label} not saved (--json prints it): ${explain(error)}`;
    }
  };
  const textOf = (block: Raw): string | Promise<string> => {
    const outer = membersOf(block);
    const members = membersOf(outer?.get("resource")) ?? outer;
    const [text, data, blob, mimeType, uri, name] = ["text", "data", "blob", "mimeType", "uri", "name"].map((key) =>
      decodeString(members?.get(key)),
    );
    const binary = data ?? blob;
    hasText ||= Boolean(text);
    if (text !== undefined) return members === outer ? text : `[${uri}]\n${text}`;
    if (binary !== undefined) return save(binary, mimeType, uri);
    return uri === undefined ? toText(block) : `[link${name ? ` ${name}` : ""}] ${uri}`;
  };

  const blocks = itemsOf(result.get("content"));
  const structured = result.get("structuredContent");
  // Hand-written servers put their data straight into the result, or into `content` with no list around it.
  if (!blocks && structured === undefined && [...result].some(isData)) return toText(joinMembers(result));
  const parts: string[] = [];
  for (const block of blocks ?? []) parts.push(await textOf(block));
  if (structured !== undefined && !hasText) parts.push(toText(structured));
  // The text usually repeats `structuredContent`, but a much shorter one may be only a caption.
  else if (byteLength(structured ?? "") > 2 * byteLength(result.get("content") ?? ""))
    warnings.push("The result has more in its structuredContent, which --json prints.");
  return parts.join("\n");
}
