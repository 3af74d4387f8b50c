const pending: (() => unknown)[] = [];

/** Runs `step` when the current test ends, whether it passed or not. The latest step runs first. */
export function afterTest(step: () => unknown) {
  pending.push(step);
}

export async function cleanUp() {
  for (const step of pending.splice(0).reverse()) await step();
}
