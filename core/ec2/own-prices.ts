/** A user's own prices. A row without a region or a capacity type is for all. */
export interface OwnPrices {
  readonly file: string;
  readonly rows: readonly {
    readonly instanceType: string;
    readonly region?: string;
    readonly capacityType?: string;
    readonly usdPerHour: number;
  }[];
}
