// Puts one file into a tree without git, at a cost that depends on the folders on its path and on no other.
import { LRUCache } from 'lru-cache'
import { EMPTY_TREE } from './git.ts'
import { type GitObject, objectOf } from './objects.ts'
import { MODE, type Trees } from './trees.ts'

const FOLDER = '40000'
const MODES: string[] = [FOLDER, ...Object.values(MODE)]
const OID_BYTES = 20
const EMPTY = Buffer.from(EMPTY_TREE, 'hex').toString('latin1')

/** The folders that were last read or made, which the next edit will need. An id names the same bytes everywhere. */
const folders = new LRUCache<string, Buffer>({ maxSize: 2 ** 22, sizeCalculation: ({ length }) => length + 200 })

export interface Put {
  tree: string
  /** The file and the folders on its path. */
  objects: GitObject[]
  /** The tree had no such file. */
  added: boolean
}

interface Slot {
  start: number
  end: number
  oid?: string
}

/**
 * Where an entry is in a folder, or belongs. Nothing if the name is taken by the other kind of entry or by a
 * submodule, or if git would not write the folder as it is. Texts are Latin-1, so that they compare as bytes do.
 */
function slotOf(folder: string, name: string, isFolder: boolean): Slot | undefined {
  const key = isFolder ? `${name}/` : name
  let slot: Slot | undefined
  for (let start = 0, last = ''; start < folder.length;) {
    const [space, nul] = [folder.indexOf(' ', start), folder.indexOf('\0', start)]
    const end = nul + 1 + OID_BYTES
    const [mode, other] = [folder.slice(start, space), folder.slice(space + 1, nul)]
    const otherKey = mode === FOLDER ? `${other}/` : other
    if (!MODES.includes(mode) || otherKey <= last || folder.startsWith(EMPTY, nul + 1)) return undefined
    if (other === name) {
      if (otherKey !== key || mode === MODE.submodule) return undefined
      slot = { start, end, oid: Buffer.from(folder.slice(nul + 1, end), 'latin1').toString('hex') }
    } else if (otherKey > key) slot ??= { start, end: start }
    last = otherKey
    start = end
  }
  return slot ?? { start: folder.length, end: folder.length }
}

/** The tree that git would make, and its new objects, which are written nowhere. Nothing where git must decide. */
export async function putFile(
  trees: Pick<Trees, 'blobs'>,
  tree: string | undefined,
  file: { path: string; mode: string; blob: GitObject },
): Promise<Put | undefined> {
  const before = tree ? (folders.get(tree) ?? (await trees.blobs([tree]))[0]!) : Buffer.alloc(0)
  const [name, ...rest] = file.path.split('/') as [string, ...string[]]
  const isFolder = rest.length > 0
  const slot = slotOf(before.toString('latin1'), Buffer.from(name).toString('latin1'), isFolder)
  if (!slot) return undefined
  const inner = isFolder
    ? await putFile(trees, slot.oid, { ...file, path: rest.join('/') })
    : { tree: file.blob.oid, objects: [file.blob], added: !slot.oid }
  if (!inner) return undefined

  const entry = [Buffer.from(`${isFolder ? FOLDER : file.mode} ${name}\0`), Buffer.from(inner.tree, 'hex')]
  const after = objectOf('tree', Buffer.concat([before.subarray(0, slot.start), ...entry, before.subarray(slot.end)]))
  folders.set(after.oid, after.bytes)
  return { tree: after.oid, objects: [...inner.objects, after], added: inner.added }
}
