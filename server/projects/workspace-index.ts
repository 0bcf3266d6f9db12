import { constants } from 'node:fs'
import { readFile, rm, writeFile } from 'node:fs/promises'
import { Mutex } from 'async-mutex'
import type { Git } from './git.ts'
import { editIndex, type Repository, type TreeEdit, updateIndex } from './repository.ts'

/**
 * A workspace's git index. Writing it takes time for every file of the repository, so it may fall behind the folder
 * until git next needs it. A note beside it then names the folder's tree, for whoever opens the workspace after a crash.
 */
export interface WorkspaceIndex {
  /** Records that this edit has led to this tree, whose objects are on disk. */
  postpone(edit: TreeEdit, tree: string): Promise<void>
  /** Call it before git reads the index. */
  catchUp(): Promise<void>
  /** Applies edits, and gives the tree. */
  edit(edits: TreeEdit[]): Promise<string>
  /** Takes over what another process left, and gives the folder's tree. */
  recover(): Promise<string>
}

export function createWorkspaceIndex(repository: Repository, git: Git, file: string): WorkspaceIndex {
  const note = `${file}.ahead`
  const postponed = new Map<string, TreeEdit>()
  const writing = new Mutex()

  const catchUp = (): Promise<void> =>
    writing.runExclusive(async () => {
      if (postponed.size === 0) return
      await updateIndex(git, [...postponed.values()])
      await rm(note, { force: true })
      postponed.clear()
    })

  return {
    catchUp,
    edit: (edits) => catchUp().then(() => editIndex(git, edits)),
    postpone: (edit, tree) =>
      writing.runExclusive(async () => {
        // Written over and never emptied, so that a crash leaves the old id or the new one.
        await writeFile(note, tree, { flag: constants.O_WRONLY | constants.O_CREAT })
        postponed.set(edit.path, edit)
      }),

    async recover() {
      await rm(`${file}.lock`, { force: true })
      const indexed = await editIndex(git, [])
      const ahead = (await readFile(note, 'utf8').catch(() => '')) || indexed
      for (const { path, after } of await repository.changes(indexed, ahead)) postponed.set(path, after ?? { path })
      if (postponed.size === 0) await rm(note, { force: true })
      return ahead
    },
  }
}
