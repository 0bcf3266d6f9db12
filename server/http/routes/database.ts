import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { record } from '../../auth/audit.ts'
import { backupsFolder, copyOpen, databaseFolder, WORK_FOLDER } from '../../db/copies.ts'
import { messageOf, Refusal } from '../../protocol/errors.ts'
import type { HttpParts } from '../parts.ts'
import { addRoute, type App } from '../route.ts'
import { DONE, Done } from './server.ts'

/** No data leaves by HTTP, and the folder must be there already, so the route is of no use without the server's shell. */
export function addDatabaseRoutes(app: App, { config, db }: HttpParts): void {
  addRoute(
    app,
    {
      route: 'POST /api/database/copy',
      access: 'admin',
      summary: 'For `threadsmith backup`: copy the embedded database into a folder that it has made in `backups`',
      body: z.object({ folder: z.string().regex(WORK_FOLDER) }),
      answer: Done,
    },
    async ({ caller, body }) => {
      const home = config.THREADSMITH_HOME
      const target = databaseFolder(join(backupsFolder(home), body.folder))
      await mkdir(target).catch(() => {
        throw new Refusal('not_found', 'No such folder waits for a copy. Run "threadsmith backup" on the server.')
      })
      if (config.DATABASE_URL)
        throw new Refusal(
          'conflict',
          'The server on this home folder uses Postgres. Give "threadsmith backup" the same DATABASE_URL.',
        )
      await copyOpen(db, home, target).catch((error: unknown) => {
        throw new Refusal(
          'unavailable',
          `Cannot copy the database (${messageOf(error)}). Make room in the home folder.`,
        )
      })
      await record(db, { action: 'database.copied', actor: caller.user })
      return DONE
    },
  )
}
