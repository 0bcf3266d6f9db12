import { sql } from 'drizzle-orm'
import type { Database } from '../db/database.ts'
import { connectPostgres, unusable } from '../db/postgres.ts'

/** Connects without migrating. */
export async function reachPostgres(url: string): Promise<Database> {
  const database = connectPostgres(url)
  try {
    await database.db.execute(sql`select 1`)
    return database
  } catch (error) {
    await database.close()
    throw unusable(error)
  }
}
