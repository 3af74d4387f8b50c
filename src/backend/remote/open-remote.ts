import type { BackendConfig, RemoteLaunch } from "../../config/model.ts";
import type { Link, LinkEvents } from "../link.ts";
import { RemoteLink } from "./remote-link.ts";

/** A link to a backend at a URL. Nothing is sent until the first message. */
export function openRemote(config: BackendConfig, launch: RemoteLaunch, events: LinkEvents): Link {
  return new RemoteLink(config, launch, events);
}
