import type { Config } from '../config/settings.ts'
import type { Database } from './database.ts'

/** Opens and migrates the configured database, loading only that driver. */
export async function openDatabase(
  config: Pick<Config, 'DATABASE_URL' | 'THREADSMITH_HOME'>,
  onProgress?: (message: string) => void,
): Promise<Database> {
  if (config.DATABASE_URL) return (await import('./postgres.ts')).openPostgres(config.DATABASE_URL)
  return (await import('./embedded.ts')).openEmbedded(config.THREADSMITH_HOME, onProgress)
}
