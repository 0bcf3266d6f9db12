import { existsSync } from 'node:fs'
import { lstat, open, readdir, readFile, readlink, rename, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { readText } from '../config/load.ts'
import type { Entry } from './archive.ts'

const SETTINGS_FILES = ['config.yaml', '.env']
/** Repositories that may be a project's own, and are then named in the database by their path. */
export const OWN_REPOSITORIES = ['sample', 'folders']
/** A mirror may be the last to hold a session's base, once its branch is rewritten or its repository is gone. */
const REPOSITORIES = [...OWN_REPOSITORIES, 'projects']
/** What cannot be made again, besides the database and the key. */
const KEPT = [...SETTINGS_FILES, 'model-checks.json', 'history', 'plugins', 'mcp', 'patches', ...REPOSITORIES]

const inRepository = (path: string): boolean => REPOSITORIES.includes(path.split('/')[0]!)

function isPassing(path: string): boolean {
  // The link leads to this install, and the next start makes it anew.
  if (path === 'plugins/node_modules/threadsmith') return true
  return inRepository(path) && /\.git\/(.*\/)?(tmp_[^/]*|[^/]*\.lock)$/.test(path)
}

/** The server goes on working, so a file may go between being listed and being read. */
function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error
}

async function* fileEntry(file: string, name: string): AsyncGenerator<Entry> {
  const handle = await open(file).catch(unlessGone)
  if (!handle) return
  try {
    const { size, mode } = await handle.stat()
    const content = size === 0 ? Buffer.alloc(0) : handle.createReadStream({ end: size - 1, autoClose: false })
    yield { name, type: 'file', content, size, mode: mode & 0o777 }
  } finally {
    await handle.close()
  }
}

async function* entriesAt(home: string, path: string): AsyncGenerator<Entry> {
  if (isPassing(path)) return
  const [file, name] = [join(home, path), `home/${path}`]
  // A link at the top, such as config.yaml into /etc, stands for what it leads to.
  const stats = await (KEPT.includes(path) ? stat : lstat)(file).catch(unlessGone)
  if (stats?.isSymbolicLink()) yield { name, type: 'symlink', linkname: await readlink(file) }
  if (stats?.isFile()) yield* fileEntry(file, name)
  if (!stats?.isDirectory()) return
  yield { name, type: 'directory' }
  // Git's objects go last: they are only ever added to, so every ref that was taken before finds its commit.
  const names = ((await readdir(file).catch(unlessGone)) ?? []).sort()
  for (const inner of names.sort((a, b) => Number(a === 'objects') - Number(b === 'objects')))
    yield* entriesAt(home, `${path}/${inner}`)
}

export async function* homeEntries(home: string): AsyncGenerator<Entry> {
  for (const path of KEPT) yield* entriesAt(home, path)
}

/** Keeps restored settings from leading the new server to the old one's database. Gives the files that would have. */
export async function forgetOtherDatabase(unpacked: string, home: string, url: string | undefined): Promise<string[]> {
  const changed: string[] = []
  for (const name of SETTINGS_FILES) {
    if (existsSync(join(home, name))) continue
    const before = readText(join(unpacked, name))
    const after = before.replace(
      /(?<=(?:database[_-]url|(?<![\w-])url)["']?\s*[:=]\s*["']?)postgres(?:ql)?:\/\/[^\s"'}]+/gi,
      (found) => (found === url ? found : ''),
    )
    if (after === before) continue
    await writeFile(join(unpacked, name), after)
    changed.push(name)
  }
  return changed
}

/** Files on their way into the home folder, where nothing is ever overwritten. */
export interface Placing {
  /** Gives the files that were put beside a different one of their name. */
  place(): Promise<string[]>
  undo(): Promise<void>
}

export function placeHomeFiles(unpacked: string, home: string): Placing {
  const moved: [from: string, to: string][] = []
  const beside: string[] = []

  async function move(from: string, to: string): Promise<void> {
    await rename(from, to)
    moved.push([from, to])
  }

  async function place(path: string): Promise<void> {
    const [from, to] = [join(unpacked, path), join(home, path)]
    const [ours, theirs] = [await lstat(from), await lstat(to).catch(unlessGone)]
    if (!theirs) return move(from, to)
    const there = await stat(to).catch(() => theirs)
    if (ours.isDirectory() && there.isDirectory()) {
      for (const name of await readdir(from)) await place(path ? `${path}/${name}` : name)
      return
    }
    // A repository that is there only needs the objects that it lacks.
    if (inRepository(path)) return
    const isSame = ours.isSymbolicLink()
      ? theirs.isSymbolicLink() && (await readlink(from)) === (await readlink(to))
      : ours.isFile() && there.isFile() && (await readFile(from)).equals(await readFile(to))
    if (isSame) return
    let name = `${path}.from-backup`
    while (existsSync(join(home, name))) name += '~'
    await move(from, join(home, name))
    beside.push(name)
  }

  return {
    async place() {
      if (existsSync(unpacked)) await place('')
      return beside
    },
    async undo() {
      for (const [from, to] of moved.splice(0).reverse()) await rename(to, from)
    },
  }
}
