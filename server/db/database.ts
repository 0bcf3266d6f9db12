import type { SQL } from 'drizzle-orm'
import type { PgDatabase, PgQueryResultHKT } from 'drizzle-orm/pg-core'
import type { ConstructorOptions } from 'pg-boss'

/** A connection or a transaction. Inside a transaction use only its own handle: the embedded database has one connection. */
export type Db = PgDatabase<PgQueryResultHKT>

export interface Database {
  db: Db
  /** True when no other process can be using it. */
  embedded: boolean
  queueConnection: ConstructorOptions
  /** `onResume` is called after a lost connection, when notifications may have been missed. */
  listen(channel: string, onPayload: (payload: string) => void, onResume: () => void): Promise<void>
  close(): Promise<void>
}

/** The rows of a raw query, which each driver returns in a shape of its own. */
export async function rowsOf<Row>(db: Db, query: SQL): Promise<Row[]> {
  const result = (await db.execute(query)) as Row[] | { rows: Row[] }
  return 'rows' in result ? result.rows : [...result]
}
