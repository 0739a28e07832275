// A handler may change in place what it reads from state, and so may attach an object that something else
// holds. When its call ends, each value that it read is made the state's own again: a flat one is so already,
// a small one is copied, and of a large one only the parts that the call reached.

import { specialize } from "../../base/specialize.ts";
import type { Fields } from "../../codec/fields.ts";
import type { KeyId } from "../../codec/key.ts";
import type { Admit } from "../admit.ts";
import type { Cursor, EndLoans } from "../step-state.ts";
import { isFlat, isKnownLarge, isLarge, MAX_FIELDS } from "./measure.ts";
import { Watch } from "./watch.ts";

/** Where a state's values are kept. `mapKey` is 0 where a key has just one. */
export interface Vault {
  read(key: KeyId, mapKey: KeyId): unknown;
  /** Follows a `read` of that place, and keeps its stamp. */
  write(key: KeyId, mapKey: KeyId, value: unknown): void;
}

export interface Lender {
  /** Returns what to give the handler for a stored object. */
  lend(value: object, key: KeyId, mapKey: KeyId): object;
  /** True if the value was lent from this place and is sure to be there still. */
  holds(value: unknown, key: KeyId, mapKey: KeyId): boolean;
  /** What to store for a value that is written. It is not copied if it was lent from this place. */
  take(value: unknown, key: KeyId, mapKey: KeyId): unknown;
  /** This place is being written without `take`. */
  release(key: KeyId, mapKey: KeyId): void;
  isLending(): boolean;
  end: EndLoans;
}

class Loan {
  value: object | undefined = undefined;
  key: KeyId = 0;
  mapKey: KeyId = 0;
  watch: Watch | undefined = undefined;
}

/** Whatever is not a call's first loan of a small value. */
class Ledger {
  hasLarge = false;
  /** By what the handler was given. */
  readonly loans = new Map<unknown, Loan>();
  private readonly views = new Map<object, object>();
  private readonly vault: Vault;
  private readonly admit: Admit;

  constructor(vault: Vault, admit: Admit) {
    this.vault = vault;
    this.admit = admit;
  }

  lend(value: object, key: KeyId, mapKey: KeyId): object {
    let given = this.views.get(value) ?? value;
    if (this.loans.has(given)) return given;
    const loan = new Loan();
    loan.value = value;
    loan.key = key;
    loan.mapKey = mapKey;
    if (this.hasLarge && isKnownLarge(value)) {
      loan.watch = new Watch();
      given = loan.watch.view(value);
      this.views.set(value, given);
    }
    this.loans.set(given, loan);
    return given;
  }

  take(given: unknown, key: KeyId, mapKey: KeyId): unknown {
    const loan = this.loans.size > 0 && typeof given === "object" ? this.loans.get(given) : undefined;
    return loan?.key === key && loan.mapKey === mapKey ? loan.value : this.admit(given);
  }

  end(only: KeyId | undefined): void {
    for (const [given, loan] of this.loans) {
      if (only !== undefined && loan.key !== only) continue;
      this.loans.delete(given);
      this.views.delete(loan.value as object);
      if (!loan.watch?.end(this.admit)) this.reclaim(loan.value as object, loan.key, loan.mapKey);
    }
  }

  reclaim(value: object, key: KeyId, mapKey: KeyId): void {
    if (this.vault.read(key, mapKey) !== value) return;
    const own = isFlat(value) && Object.isExtensible(value) ? value : (this.admit(value) as object);
    if (own !== value) this.vault.write(key, mapKey, own);
    if (isLarge(own)) this.hasLarge = true;
  }
}

export function createLender(cursor: Cursor, vault: Vault, admit: Admit, keyed: boolean): Lender {
  const made = specialize(lender)(cursor, new Loan(), new Ledger(vault, admit), MAX_FIELDS);
  cursor.addLender(made.end, keyed);
  return made;
}

function lender(cursor: Cursor, first: Loan, ledger: Ledger, maxFields: number): Lender {
  let hasMore = false;
  const lendMore = (value: object, key: KeyId, mapKey: KeyId) => {
    if (value === first.value) return value;
    hasMore = true;
    return ledger.lend(value, key, mapKey);
  };
  const isSmallAndFlat = (value: object) => {
    if (value.constructor !== Object) return false;
    let fields = 0;
    for (const name in value) {
      const field = (value as Fields)[name];
      if (typeof field === "object" && field !== null) return false;
      fields++;
    }
    return fields < maxFields;
  };
  const holds: Lender["holds"] = (value, key, mapKey) =>
    value === first.value && key === first.key && mapKey === first.mapKey;
  const release: Lender["release"] = (key, mapKey) => {
    if (first.value !== undefined && key === first.key && mapKey === first.mapKey) first.value = undefined;
  };
  return {
    holds,
    release,
    lend(value, key, mapKey) {
      cursor.hasLoans = true;
      if (first.value !== undefined || hasMore || ledger.hasLarge) return lendMore(value, key, mapKey);
      first.value = value;
      first.key = key;
      first.mapKey = mapKey;
      return value;
    },
    take(value, key, mapKey) {
      if (holds(value, key, mapKey)) return value;
      const own = ledger.take(value, key, mapKey);
      release(key, mapKey);
      return own;
    },
    isLending: () => first.value !== undefined || hasMore,
    end(only) {
      const { value } = first;
      if (value !== undefined && (only === undefined || only === first.key)) {
        first.value = undefined;
        if (!isSmallAndFlat(value)) ledger.reclaim(value, first.key, first.mapKey);
      }
      if (!hasMore) return;
      ledger.end(only);
      hasMore = ledger.loans.size > 0;
    },
  };
}

/** For engine code, whose values nothing else holds. */
export const NO_LENDER: Lender = {
  lend: (value) => value,
  holds: () => false,
  take: (value) => value,
  release() {},
  isLending: () => false,
  end() {},
};
