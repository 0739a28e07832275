import type { KeyId } from "../../codec/key.ts";
import type { Admit } from "../admit.ts";
import type { Address, ListTable } from "../backend.ts";
import type { Cursor, EndLoans } from "../step-state.ts";
import { isFlat, isObject } from "./measure.ts";

/** As a `Lender`, for lists. Reading one takes time for each item anyway, so none is watched. */
export class ListLender {
  private readonly lent = new Map<KeyId, Address>();
  private readonly cursor: Cursor;
  private readonly table: Pick<ListTable, "read">;
  private readonly admit: Admit;
  private readonly keyed: boolean;

  constructor(cursor: Cursor, table: Pick<ListTable, "read">, admit: Admit, keyed: boolean) {
    this.keyed = keyed;
    this.cursor = cursor;
    this.table = table;
    this.admit = admit;
  }

  /** `settle` saves what was done to the array that was handed out, which has to come first. */
  serve(settle: EndLoans): void {
    this.cursor.addLender((only) => {
      settle(only);
      this.end(only);
    }, this.keyed);
  }

  lend({ key, hash }: Address, items: readonly unknown[]): void {
    this.cursor.hasLoans = true;
    if (items.some(isObject)) this.lent.set(key, { key, hash, namespace: 0 });
  }

  private end(only: KeyId | undefined): void {
    if (this.lent.size === 0) return;
    for (const [key, at] of this.lent) {
      if (only !== undefined && key !== only) continue;
      this.lent.delete(key);
      const items = (this.table.read(at, true)?.items ?? []) as unknown[];
      items.forEach((item, i) => {
        if (isObject(item) && !isFlat(item)) items[i] = this.admit(item);
      });
    }
  }
}
