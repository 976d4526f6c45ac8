// The blocks of data that `report/html` writes into the page.

import { useEffect, useState } from "preact/hooks";

const unpacked = new Map<string, unknown>();
const unpacking = new Map<string, Promise<unknown>>();

async function unpack(name: string): Promise<unknown> {
  const binary = atob(document.getElementById(`block-${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data: unknown = await new Response(json).json();
  unpacked.set(name, data);
  return data;
}

export function block<T>(name: string): Promise<T> {
  const data = unpacking.get(name) ?? unpack(name);
  unpacking.set(name, data);
  return data as Promise<T>;
}

/** Undefined until the block has been unpacked. A damaged one throws. */
export function useBlock<T>(name: string): T | undefined {
  const [outcome, setOutcome] = useState<{ error?: Error }>({});
  useEffect(() => {
    block(name).then(
      () => setOutcome({}),
      (error: Error) => setOutcome({ error }),
    );
  }, [name]);
  if (outcome.error) throw outcome.error;
  return unpacked.get(name) as T | undefined;
}
