import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { vector } from '@electric-sql/pglite-pgvector'
import { drizzle } from 'drizzle-orm/pglite'
import { migrate } from 'drizzle-orm/pglite/migrator'
import { fromPglite } from 'pg-boss'
import { packagePath } from '../config/package-root.ts'
import type { Database } from './database.ts'
import { lockFolder } from './lock.ts'
import { keepStatements } from './statements.ts'

export async function openEmbedded(home: string): Promise<Database> {
  const folder = join(home, 'db')
  await mkdir(folder, { recursive: true })
  // PGlite has no lock of its own, and two processes on one folder silently lose rows.
  const unlock = await lockFolder(folder)
  try {
    const client = await PGlite.create(folder, { extensions: { vector } })
    keepStatements(client)
    const db = drizzle(client)
    await migrate(db, { migrationsFolder: packagePath('migrations') })
    return {
      db,
      embedded: true,
      queueConnection: { db: fromPglite(client), backend: 'pglite' },
      listen: async (channel, onPayload) => void (await client.listen(channel, onPayload)),
      close: () => client.close().finally(unlock),
    }
  } catch (error) {
    await unlock()
    throw error
  }
}
