export type Figures = Record<string, number>;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

/**
 * Each figure's median, by contender. Contenders take turns, forwards and then backwards, so that a slow spell of the
 * machine or a place in the order favours none. One more round comes first, to fill caches, and is not counted.
 */
export async function alternate(
  contenders: Record<string, () => Promise<Figures>>,
  rounds: number,
): Promise<Record<string, Figures>> {
  const turns = Object.entries(contenders).map(([name, measure]) => ({ name, measure, samples: [] as Figures[] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { measure, samples } of round % 2 === 0 ? turns : turns.toReversed()) samples.push(await measure());
  }
  return Object.fromEntries(turns.map(({ name, samples }) => [name, medians(samples.slice(1))]));
}

function medians(samples: Figures[]): Figures {
  const figures = Object.keys(samples[0] ?? {});
  return Object.fromEntries(figures.map((key) => [key, median(samples.map((sample) => sample[key] as number))]));
}
