import { expect, test } from "bun:test";
import type { Caller } from "../../src/protocol/call.ts";
import { Cancellation } from "../../src/protocol/cancellation.ts";
import { type Slot, Slots } from "../../src/server/scripts/slots.ts";

const [ann, bob, cy] = ["ann", "bob", "cy"].map((name) => ({ name, door: "http" })) as Caller[];

function createSlots(patienceMs: number) {
  const slots = new Slots(patienceMs);
  const evicted: Slot[] = [];
  const claim = (caller: Caller, cancel = new Cancellation()) => slots.claim(caller, cancel) as Promise<Slot>;
  const abandon = async (caller: Caller, count: number) => {
    const parked: Slot[] = [];
    while (parked.length < count) {
      const slot = await claim(caller);
      slot.evict = () => evicted.push(slot);
      slots.park(slot, true);
      parked.push(slot);
    }
    return parked;
  };
  return { slots, evicted, claim, abandon };
}

test("a new script takes the slot of its caller's longest-parked one, or of anyone's once all are held", async () => {
  const { slots, evicted, claim, abandon } = createSlots(20);
  const [anns, bobs] = [await abandon(ann, 16), await abandon(bob, 16)];
  slots.park(anns[0], false);
  await claim(bob);
  await claim(cy);
  expect(evicted.map((slot) => [...anns, ...bobs].indexOf(slot))).toEqual([16, 1]);
});

test("a script that was only just asked keeps its slot, and a cancelled one stops waiting", async () => {
  const { slots, evicted, claim, abandon } = createSlots(3_600_000);
  const [first] = await abandon(ann, 16);
  const cancel = new Cancellation();
  const [cancelled, next] = [claim(ann, cancel), claim(ann)];
  cancel.cancel();
  expect(await cancelled).toBeUndefined();
  slots.release(first);
  expect((await next).caller).toBe(ann);
  expect(evicted).toEqual([]);
});
