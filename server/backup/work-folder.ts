import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { hasEnded, processTag } from '../../sandbox/host.ts'
import { backupsFolder, WORK_FOLDER } from '../db/copies.ts'
import { Refusal } from '../protocol/errors.ts'

/** A private folder in the home folder, from which files can be renamed into place. It goes with the work. */
export async function inWorkFolder<T>(home: string, work: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(home, { recursive: true, mode: 0o700 })
  if (process.getuid?.() === 0 && (await stat(home)).uid !== 0)
    throw new Refusal(
      'forbidden',
      `${home} belongs to another user, whose server could not use what root writes there. Run this as that user.`,
    )
  const backups = backupsFolder(home)
  const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 })
  await mkdir(backups, { recursive: true, mode: 0o700 })
  for (const name of await readdir(backups))
    if (WORK_FOLDER.test(name) && hasEnded(name.split('-')[1]!)) await remove(join(backups, name))
  const folder = await mkdtemp(join(backups, `.work-${processTag()}-`))
  return work(folder).finally(() => remove(folder))
}
