// What every kind of page is given.

export interface Cause {
  key: string;
  name: string;
  label: string;
}

/** The number of each cause that cost anything, with its cycles. */
export type Causes = [cause: number, cycles: number][];

export interface Common {
  version: string;
  causes: Cause[];
}
