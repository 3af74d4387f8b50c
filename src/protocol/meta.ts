import { joinMembers, type Members, type Raw } from "./raw.ts";
import { membersOf } from "./split.ts";

/** Sets one key of the `_meta` of a result or of parameters. */
export function setMeta(holder: Members, key: string, value: Raw): Members {
  return holder.set("_meta", joinMembers((membersOf(holder.get("_meta")) ?? new Map()).set(key, value)));
}

/** Removes one key of `_meta`, and `_meta` itself if that empties it. Returns the key's value. */
export function dropMeta(holder: Members, key: string): Raw | undefined {
  const meta = membersOf(holder.get("_meta"));
  const value = meta?.get(key);
  if (!meta?.delete(key)) return undefined;
  if (meta.size > 0) holder.set("_meta", joinMembers(meta));
  else holder.delete("_meta");
  return value;
}
