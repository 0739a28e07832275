import type { Database } from "./database.ts";

/** RocksDB keeps a block as it was unless it shrinks by an eighth. */
const WORTHWHILE_RATIO = 1.1;
/** Enough that most of the newest files were written during the trial. */
const TRIAL_MEMTABLES = 8;
const REST_MEMTABLES = 128;

/**
 * Turns compression off while values do not shrink, and tries it again now and then. RocksDB would go on
 * compressing each block in every compaction, only to throw the result away.
 */
export class Compression {
  private readonly database: Database;
  private readonly memtableBytes: number;
  private changedAtBytes = 0;

  constructor(database: Database, memtableBytes: number) {
    this.database = database;
    this.memtableBytes = memtableBytes;
  }

  review(): void {
    const { database } = this;
    const { compresses } = database;
    const memtables = (database.valueBytes - this.changedAtBytes) / this.memtableBytes;
    if (memtables < (compresses ? TRIAL_MEMTABLES : REST_MEMTABLES)) return;
    if (compresses && !(database.newestCompressionRatio() < WORTHWHILE_RATIO)) return;
    database.compresses = !compresses;
    this.changedAtBytes = database.valueBytes;
  }
}
