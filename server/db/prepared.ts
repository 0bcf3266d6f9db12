import type { Db } from './database.ts'

interface Written<Row> {
  /** Takes the values of its placeholders. */
  execute(values: Record<string, unknown>): Promise<Row[]>
}

export type Select<Row> = PromiseLike<Row[]> & { prepare(name: string): Written<Row> }
export type Prepared<Row> = (db: Db) => Written<Row>

/** For a query that every request makes: drizzle takes as long to write it as the database does to answer it. */
export function prepared<Row>(select: (db: Db) => Select<Row>): Prepared<Row> {
  const queries = new WeakMap<Db, Written<Row>>()
  return (db) => queries.get(db) ?? queries.set(db, select(db).prepare('')).get(db)!
}
