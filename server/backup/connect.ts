import { drizzle } from 'drizzle-orm/postgres-js'
import postgres from 'postgres'
import type { Database } from '../db/database.ts'
import { unusable } from '../db/postgres.ts'

/** Connects without migrating, and without the server's limits on how long a transaction may last. */
export async function reachPostgres(url: string): Promise<Database> {
  const connection = { application_name: 'threadsmith backup' }
  const client = postgres(url, { onnotice: () => {}, connect_timeout: 10, max: 2, max_lifetime: null, connection })
  const close = (): Promise<void> => client.end({ timeout: 5 })
  await client`select 1`.catch(async (error: unknown) => {
    await close()
    throw unusable(error)
  })
  return {
    db: drizzle(client),
    embedded: false,
    queueConnection: { connectionString: url, max: 2 },
    listen: async (channel, onPayload, onResume) => void (await client.listen(channel, onPayload, onResume)),
    close,
  }
}
