import { type DOMElement, measureElement } from "ink";
import { createContext, type RefObject, use, useCallback, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Exposure } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import type { Admin, AdminLayer } from "../state/admin.ts";
import type { KeyHandler } from "../state/key-queue.ts";

/** Its value is new for each frame, so every component that reads the admin is drawn again when the admin changes. */
export const AdminContext = createContext<{ admin: Admin; columns: number; rows: number } | undefined>(undefined);
export const LayerContext = createContext<AdminLayer | undefined>(undefined);

export function useAdmin(): Admin {
  return (use(AdminContext) as { admin: Admin }).admin;
}

export function useScreenSize(): { columns: number; rows: number } {
  return use(AdminContext) as { columns: number; rows: number };
}

/**
 * Says what keys do while this component's layer is on top. It stands in for Ink's `useInput`, because keys go through
 * the admin's queue, where each waits until the one before it has been handled and drawn.
 */
export function useKeys(handler: KeyHandler | false): void {
  const admin = useAdmin();
  const layer = use(LayerContext) as AdminLayer;
  useLayoutEffect(() => {
    if (!handler) return;
    admin.keys.handlers.set(handler, layer);
    return () => void admin.keys.handlers.delete(handler);
  });
}

/** Returns a function that closes this component's layer. */
export function useClose(): () => void {
  const admin = useAdmin();
  const layer = use(LayerContext) as AdminLayer;
  return useCallback(() => admin.close(layer), [admin, layer]);
}

/** Closes this layer and those over it once what it shows is gone, as after an undo. */
export function useCloseWhen(isGone: boolean): void {
  const admin = useAdmin();
  const layer = use(LayerContext) as AdminLayer;
  useLayoutEffect(() => {
    if (isGone) for (const each of admin.layers.filter(({ id }) => id >= layer.id)) admin.close(each);
  }, [admin, layer, isGone]);
}

/** True while the workspace has another group than when this component opened, as after an undo or an edit on disk. */
export function useIsOtherGroup(): boolean {
  const { name } = useAdmin().session.group;
  const [opened] = useState(name);
  return name !== opened;
}

/**
 * The size of the `Box` that gets `box` as its ref, or `guess` before the first layout. Ink's `useBoxMetrics` sets state
 * after every render, and with fifty keys typed ahead React takes that for an endless loop.
 */
export function useBoxSize(guess = { width: 0, height: 0 }): {
  box: RefObject<DOMElement | null>;
  width: number;
  height: number;
} {
  const box = useRef<DOMElement>(null);
  const [size, setSize] = useState(guess);
  useLayoutEffect(() => {
    const { width, height } = box.current ? measureElement(box.current) : size;
    if (width !== size.width || height !== size.height) setSize({ width, height });
  });
  return { box, ...size };
}

/** The value from the latest render, for an action that goes on after an `await`. */
export function useLatest<Value>(value: Value): RefObject<Value> {
  const latest = useRef(value);
  useLayoutEffect(() => {
    latest.current = value;
  });
  return latest;
}

/** The time, renewed each second while `isRunning`. */
export function useClock(isRunning = true): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!isRunning) return;
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, [isRunning]);
  return now;
}

/**
 * The result of `load`, which runs again when `inputs` change. The last good value stays while the next is loading or
 * after it fails. Loads run one at a time, and one whose inputs are out of date before it starts is skipped.
 */
export function useAsync<Value>(load: () => Promise<Value>, inputs: unknown[]): { value?: Value; error?: unknown } {
  const [state, setState] = useState<{ value?: Value; error?: unknown }>({});
  const running = useRef(Promise.resolve());
  useEffect(() => {
    let isCurrent = true;
    running.current = running.current.then(async () => {
      try {
        const value = isCurrent ? await load() : undefined;
        if (isCurrent) setState((last) => (last.value === value && !last.error ? last : { value }));
      } catch (error) {
        if (isCurrent) setState(({ value }) => ({ value, error }));
      }
    });
    return () => {
      isCurrent = false;
    };
  }, inputs);
  return state;
}

/** The tokens of a definition or a text, counted in the background. */
export function useTokens(content: Tool | string | undefined): number | undefined {
  const { costs } = useAdmin();
  return useAsync(async () => (content === undefined ? undefined : costs.count(content)), [JSON.stringify(content)])
    .value;
}

/** The current group's tokens in each exposure mode. */
export function useModeCosts(): Record<Exposure, number> | undefined {
  const { costs, session } = useAdmin();
  return useAsync(() => costs.countModes(), [session.compiled]).value;
}
