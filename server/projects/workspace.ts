import { existsSync, type Stats } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { createFiles, type Files } from './files.ts'
import { type Git, records } from './git.ts'
import { type GitObject, objectOf } from './objects.ts'
import { putFile } from './put-file.ts'
import { removeFolder } from './remove-folder.ts'
import type { Repository, TreeEdit } from './repository.ts'
import { gitlinksOf, submoduleFiles, writeSubmodule } from './submodules.ts'
import { foldersOf, MODE } from './trees.ts'
import { findUntracked, isMisnamed } from './untracked.ts'
import { createWorkspaceIndex } from './workspace-index.ts'
import { trackWrites } from './written.ts'

export const MAX_CHECKPOINT_FILE_BYTES = 50 * 2 ** 20
export const MAX_CHECKPOINT_BYTES = 200 * 2 ** 20
export const MAX_CHECKPOINT_NEW_FILES = 50_000

/** Names that change what git ignores, or that git may refuse. */
const NAME_FOR_GIT = /\.git(?!hub|lab)|git~|\p{C}/iu

export interface Snapshot {
  tree: string
  /** Changed files that were left out for their size, number, name or permissions. */
  leftOut: string[]
  /** Known when one file was written: the tree before, and all that this one adds to it. */
  step?: { from: string; path: string; objects: GitObject[] }
}

/** A folder that shows one tree. Its index lives beside it, out of the sandbox's reach. */
export interface Workspace {
  /** Holds `dir`, `home`, and whatever else should last exactly as long as they do. */
  root: string
  dir: string
  /** The sandbox's `$HOME`. */
  home: string
  files: Files
  /** False once something has deleted the folder. */
  exists(): boolean
  /** True, once, if the folder was made anew, so that no ignored file from before is in it. */
  takeFresh(): boolean
  /** The tree of the last snapshot or move. */
  tree(): string
  /** Reads the folder into a tree. It reads no more than it must, if every change went through `files`. */
  snapshot(): Promise<Snapshot>
  /** Call it before anything else may write to the folder, as a sandbox does. */
  expose(): void
  /** Changes only the files in which the last snapshot and this tree differ. */
  moveTo(tree: string): Promise<void>
  /** The folders of the submodules. Their files are here, and in no checkpoint. */
  submodules(): string[]
  /** Every file that is not ignored. */
  listFiles(): Promise<string[]>
  /** Ignored files, with a wholly ignored folder as one entry. */
  listIgnored(): Promise<string[]>
  /** Keeps these paths, and all under them, out of checkpoints. */
  ignore(paths: string[]): Promise<void>
}

function modeOf({ mode }: Stats): string {
  return mode & 0o100 ? MODE.executable : MODE.file
}

export async function openWorkspace(repository: Repository, root: string, tree: string): Promise<Workspace> {
  const [dir, home, indexPath] = [join(root, 'files'), join(root, 'home'), join(root, 'index')]
  const gitIn =
    (folder: string, indexFile: string): Git =>
    (args, options) =>
      repository.git(args, { ...options, cwd: folder, env: { GIT_WORK_TREE: folder, GIT_INDEX_FILE: indexFile } })
  const git = gitIn(dir, indexPath)
  const index = createWorkspaceIndex(repository, git, indexPath)
  const written = trackWrites(createFiles(dir))
  const { files } = written
  const untracked = findUntracked(root, dir, git, (folder) => gitIn(folder, join(root, 'no-index')))

  await repository.require(tree)
  // The exclude file is written last, so without it the checkout was cut short.
  const exists = (): boolean => untracked.hasBegun() && existsSync(dir)
  let fresh = !exists()
  if (fresh) {
    await removeFolder(root)
    await Promise.all([dir, home].map((folder) => mkdir(folder, { recursive: true })))
    await git(['read-tree', '--reset', '-u', tree])
    for (const link of await gitlinksOf(repository.git, tree)) await writeSubmodule(repository, files, link)
    await untracked.begin()
    written.take()
  } else written.loseTrack()
  let current = fresh ? tree : await index.recover()
  let links = await gitlinksOf(repository.git, current)

  async function scan(): Promise<Snapshot> {
    await index.catchUp()
    const [modified, added] = await Promise.all([git(['ls-files', '-z', '--modified']).then(records), untracked.list()])
    const leftOut = added.length > MAX_CHECKPOINT_NEW_FILES ? added.splice(0) : []
    const edits: TreeEdit[] = []
    let room = MAX_CHECKPOINT_BYTES
    for (const path of [...modified, ...added]) {
      if (links.some((link) => link.path === path)) continue
      const stats = await files.stat(path)
      if (stats?.isSymbolicLink()) {
        edits.push({ path, mode: MODE.link, oid: await repository.writeBlob(await files.readLink(path)) })
      } else if (stats ? stats.isFile() && stats.size > Math.min(room, MAX_CHECKPOINT_FILE_BYTES) : isMisnamed(path)) {
        leftOut.push(path)
      } else {
        const bytes = stats?.isFile() ? await files.read(path, MAX_CHECKPOINT_FILE_BYTES).catch(() => undefined) : null
        if (bytes === undefined) leftOut.push(path)
        else edits.push(bytes ? { path, mode: modeOf(stats!), oid: await repository.writeBlob(bytes) } : { path })
        room -= bytes?.length ?? 0
      }
    }
    if (edits.length > 0) current = await index.edit(edits)
    if (edits.some(({ path }) => path === '.gitmodules')) links = await gitlinksOf(repository.git, current)
    return { tree: current, leftOut }
  }

  /** What `scan` would give when only this file has changed. Nothing in any case that is not plain. */
  async function takeFile(path: string): Promise<Snapshot | undefined> {
    const [stats, bytes] = await Promise.all([
      files.stat(path),
      files.read(path, MAX_CHECKPOINT_FILE_BYTES).catch(() => null),
    ])
    if (!stats || !bytes || NAME_FOR_GIT.test(path)) return undefined
    const [from, mode, blob] = [current, modeOf(stats), objectOf('blob', bytes)]
    const put = await putFile(repository, from, { path, mode, blob })
    if (!put) return undefined
    const { objects, added } = put
    const [counts] = await Promise.all([!added || untracked.wouldAdd(path), repository.writeObjects(objects)])
    if (!counts) return undefined
    await index.postpone({ path, mode, oid: blob.oid }, put.tree)
    current = put.tree
    return { tree: current, leftOut: [], step: { from, path, objects } }
  }

  async function snapshot(): Promise<Snapshot> {
    const paths = written.take()
    if (paths?.length === 0) return { tree: current, leftOut: [] }
    let taken: Snapshot | undefined
    try {
      return (taken = (paths?.length === 1 && (await takeFile(paths[0]!))) || (await scan()))
    } finally {
      // The folder still differs from the tree.
      if (!taken || taken.leftOut.length > 0) written.loseTrack()
    }
  }

  /** Ignored files may still stand where a tree has a file in place of a folder, or the reverse. */
  async function clearWayFor(path: string): Promise<void> {
    for (const prefix of [...foldersOf(path), path]) {
      const stats = await files.stat(prefix)
      if (!stats) return
      if (stats.isDirectory() !== (prefix === path)) continue
      const aside = join(root, 'in-the-way')
      await removeFolder(aside)
      return files.moveOut(prefix, aside)
    }
  }

  async function moveTo(target: string): Promise<void> {
    if (target === current) return
    await repository.require(target)
    written.loseTrack()
    await index.catchUp()
    const changes = await repository.changes(current, target)
    for (const { path, before, after } of changes) {
      if (before?.mode === MODE.submodule)
        for (const file of await submoduleFiles(repository, { path, commit: before.oid })) await files.remove(file.path)
      else if (!after || after.mode === MODE.submodule) await files.remove(path)
    }
    const entries = changes.flatMap(({ after }) => (after && after.mode !== MODE.submodule ? [after] : []))
    const contents = await repository.blobs(entries.map((entry) => entry.oid))
    for (const [position, { path, mode }] of entries.entries()) {
      await clearWayFor(path)
      if (mode === MODE.link) await files.writeLink(path, contents[position]!)
      else await files.write(path, contents[position]!, mode === MODE.executable ? 0o755 : 0o644)
    }
    for (const { path, after } of changes)
      if (after?.mode === MODE.submodule) await writeSubmodule(repository, files, { path, commit: after.oid })
    if (
      changes.some(
        ({ path, before, after }) => path === '.gitmodules' || [before?.mode, after?.mode].includes(MODE.submodule),
      )
    )
      links = await gitlinksOf(repository.git, target)
    // The index moves last, so that a move that is cut short is simply made again.
    current = await index.edit(changes.map(({ path, after }) => after ?? { path }))
  }

  await moveTo(tree)
  return {
    root,
    dir,
    home,
    files,
    exists,
    takeFresh() {
      const was = fresh
      fresh = false
      return was
    },
    async listIgnored() {
      await index.catchUp()
      return untracked.listIgnored()
    },
    tree: () => current,
    snapshot,
    expose: written.loseTrack,
    moveTo,
    submodules: () => links.map(({ path }) => path),
    async listFiles() {
      await index.catchUp()
      const own = records(await git(['ls-files', '-z'])).filter((path) => !links.some((link) => link.path === path))
      const inner = await Promise.all(links.map((link) => submoduleFiles(repository, link)))
      return [...own, ...inner.flat().map(({ path }) => path), ...(await untracked.list())].sort()
    },
    ignore: untracked.ignore,
  }
}
