import { randomBytes } from 'node:crypto'
import { mkdir, readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { hasEnded, processTag } from '../../sandbox/host.ts'
import { backupsFolder } from '../db/copies.ts'
import { Refusal } from '../protocol/errors.ts'

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 })

/** A new name in a folder, for something unfinished. What killed processes have left under such names is removed. */
export async function draftIn(folder: string): Promise<string> {
  for (const name of await readdir(folder)) {
    const tag = /^\.work-([\da-f]{6}\.\d+\.\d+)-[\da-f]{8}$/.exec(name)?.[1]
    if (tag && hasEnded(tag)) await remove(join(folder, name))
  }
  return join(folder, `.work-${processTag()}-${randomBytes(4).toString('hex')}`)
}

/** A private folder in the home folder, from which files can be renamed into place. It goes with the work. */
export async function inWorkFolder<T>(home: string, work: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(home, { recursive: true, mode: 0o700 })
  if (process.getuid?.() === 0 && (await stat(home)).uid !== 0)
    throw new Refusal(
      'forbidden',
      `${home} belongs to another user, whose server could not use what root writes there. Run this as that user.`,
    )
  await mkdir(backupsFolder(home), { recursive: true, mode: 0o700 })
  const folder = await draftIn(backupsFolder(home))
  await mkdir(folder, { mode: 0o700 })
  return work(folder).finally(() => remove(folder))
}
