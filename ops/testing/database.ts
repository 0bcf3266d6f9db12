import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { cp, mkdtemp, rename, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import postgres from 'postgres'
import { packagePath } from '../../server/config/package-root.ts'
import { openDatabase } from '../../server/db/open.ts'

/** Creating an embedded database takes seconds, so tests copy one that lasts as long as the build does. */
export async function embeddedTemplate(): Promise<string> {
  const template = packagePath('dist', '.test-database')
  if (existsSync(template)) return template
  const draft = await mkdtemp(`${template}-`)
  await (await openDatabase({ THREADSMITH_HOME: draft })).close()
  // Another test file may have been quicker.
  await rename(draft, template).catch(() => rm(draft, { recursive: true }))
  return template
}

async function onPostgres(url: string, statement: string): Promise<void> {
  const sql = postgres(url, { max: 1, onnotice: () => {} })
  await sql.unsafe(statement).finally(() => sql.end())
}

export interface TestHome {
  THREADSMITH_HOME: string
  DATABASE_URL?: string
}

/** A new home folder with an empty database: on Postgres when `TEST_DATABASE_URL` names one, else embedded. */
export async function createTestHome(
  admin = process.env.TEST_DATABASE_URL,
): Promise<{ settings: TestHome; remove(): Promise<void> }> {
  const home = await mkdtemp(join(tmpdir(), 'threadsmith-home-'))
  const removeHome = (): Promise<void> => rm(home, { recursive: true, force: true, maxRetries: 3 })
  if (!admin) {
    await cp(await embeddedTemplate(), home, { recursive: true })
    return { settings: { THREADSMITH_HOME: home }, remove: removeHome }
  }
  const name = `test_${randomUUID().replaceAll('-', '')}`
  await onPostgres(admin, `create database ${name}`)
  return {
    settings: { THREADSMITH_HOME: home, DATABASE_URL: new URL(`/${name}`, admin).href },
    remove: () => onPostgres(admin, `drop database ${name} with (force)`).then(removeHome),
  }
}

/** A new home folder whose database has no schema yet. Postgres needs `TEST_DATABASE_URL`. */
export async function createEmptyHome(kind: 'embedded' | 'postgres'): ReturnType<typeof createTestHome> {
  if (kind === 'postgres') return createTestHome()
  const home = await mkdtemp(join(tmpdir(), 'threadsmith-home-'))
  return {
    settings: { THREADSMITH_HOME: home, DATABASE_URL: undefined },
    remove: () => rm(home, { recursive: true, force: true, maxRetries: 3 }),
  }
}
