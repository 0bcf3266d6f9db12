import { existsSync } from 'node:fs'
import { readdir, rm, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'

const KEEP_MS = 30 * 24 * 3_600_000

/** Removes the other folders' snapshots that have long been unused. A store with a branch is a project's repository. */
export async function removeOldStores(own: string): Promise<void> {
  for (const name of await readdir(dirname(own)).catch(() => [])) {
    const store = join(dirname(own), name)
    const isRepository = ['refs/heads/main', 'packed-refs'].some((path) => existsSync(join(store, path)))
    if (store === own || isRepository || !/^[\da-f]{16}\.git$/.test(name)) continue
    // Each snapshot replaces the store's index, which dates the store.
    const stats = await stat(store).catch(() => null)
    if (stats && Date.now() - stats.mtimeMs > KEEP_MS) await rm(store, { recursive: true, force: true })
  }
}
