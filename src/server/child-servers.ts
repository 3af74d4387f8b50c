import { findOwner } from "../backend/pool.ts";
import type { ClientSession } from "../protocol/call.ts";

/** How a group server opens each kind of child. */
interface ChildFactory<Server> {
  forOwner(owner: ClientSession): Server;
  forScripts(groupName: string, calledName: string): Server;
}

/**
 * The group servers that another one opens as they are needed. With `isolate` each client has its own, because its
 * process may list things that no one else may see. So has each group that a group's saved scripts call.
 */
export class ChildServers<Server extends { close(): void }> {
  private readonly byOwner = new Map<ClientSession, { server: Server; close(): void }>();
  private readonly byScriptGroups = new Map<string, Server>();

  constructor(private readonly factory: ChildFactory<Server>) {}

  /** The client's own server, if it has one yet. */
  findOwn(session: ClientSession): Server | undefined {
    return this.byOwner.get(findOwner(session))?.server;
  }

  /** Opens a server for a client that has none. It is closed when that client leaves. */
  openOwn(session: ClientSession): Server {
    const owner = findOwner(session);
    const server = this.factory.forOwner(owner);
    const close = (): void => {
      owner.onClose.delete(close);
      this.byOwner.delete(owner);
      server.close();
    };
    owner.onClose.add(close);
    this.byOwner.set(owner, { server, close });
    return server;
  }

  /** The server of the group `calledName`, for the saved scripts of `groupName`. */
  serveToScripts(groupName: string, calledName: string): Server {
    const key = JSON.stringify([groupName, calledName]);
    const server = this.byScriptGroups.get(key) ?? this.factory.forScripts(groupName, calledName);
    this.byScriptGroups.set(key, server);
    return server;
  }

  close(): void {
    for (const child of [...this.byScriptGroups.values(), ...this.byOwner.values()]) child.close();
  }
}
