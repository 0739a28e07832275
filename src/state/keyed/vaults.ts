import { hashKey, type KeyId } from "../../codec/key.ts";
import type { Address, MapTable, ValueTable } from "../backend.ts";
import type { Vault } from "../loans/lender.ts";

const addressOf = (key: KeyId): Address => ({ key, hash: hashKey(key), namespace: 0 });

export function valueVault(table: ValueTable): Vault {
  return {
    read: (key) => table.get(addressOf(key), false),
    write: (key, _, value) => table.set(addressOf(key), value, table.stamp),
  };
}

export function mapVault(table: MapTable): Vault {
  return {
    read: (key, mapKey) => table.get(addressOf(key), mapKey, false),
    write: (key, mapKey, value) => table.put(addressOf(key), mapKey, value, table.stamp),
  };
}
