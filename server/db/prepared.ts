import type { Db } from './database.ts'

/** For a query that every request makes: drizzle takes as long to write it as the database does to answer it. */
export function prepared<Query>(write: (db: Db) => { prepare(name: string): Query }): (db: Db) => Query {
  const queries = new WeakMap<Db, Query>()
  return (db) => queries.get(db) ?? queries.set(db, write(db).prepare('')).get(db)!
}
