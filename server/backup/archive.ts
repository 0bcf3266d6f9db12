// A backup is a gzipped tar file, so any machine can list it, and gzip's checksum covers every byte.
import { createReadStream, createWriteStream } from 'node:fs'
import { mkdir, symlink } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { createGunzip, createGzip } from 'node:zlib'
import { extract, pack } from 'tar-stream'
import { messageOf, Refusal } from '../protocol/errors.ts'
import { damaged, MANIFEST, type Manifest, parseManifest } from './manifest.ts'

const MAX_MANIFEST_BYTES = 2 ** 22

export type Entry = { name: string } & (
  | { type: 'file'; content: Buffer | AsyncIterable<Buffer>; size: number; mode: number }
  | { type: 'directory' }
  | { type: 'symlink'; linkname: string }
)

export function textEntry(name: string, text: string): Entry {
  const content = Buffer.from(text)
  return { name, type: 'file', content, size: content.length, mode: 0o600 }
}

/** Takes each entry only once the one before is written. */
export async function writeArchive(file: string, entries: AsyncIterable<Entry>, signal?: AbortSignal): Promise<void> {
  const tar = pack()
  async function fill(): Promise<void> {
    for await (const entry of entries) {
      if (entry.type !== 'file')
        await new Promise((resolve, reject) => {
          const header = { ...entry, mode: 0o700 }
          tar.entry(header, (error) => (error ? reject(error) : resolve(undefined))).on('error', reject)
        })
      else {
        const { content, ...header } = entry
        await pipeline(Readable.from(content), tar.entry(header))
      }
    }
    tar.finalize()
  }
  const output = createWriteStream(file, { flags: 'wx', mode: 0o600, flush: true })
  const filled = fill().catch((error: Error) => tar.destroy(error))
  await pipeline(tar, createGzip({ level: 3 }), output, { signal }).finally(() => filled)
}

function placeOf(name: string): string {
  const path = name.replace(/\/$/, '')
  const parts = path.split('/')
  if (!['database', 'home'].includes(parts[0]!) || parts.some((part) => ['', '.', '..'].includes(part)))
    throw damaged(`it holds ${JSON.stringify(name.slice(0, 200))}`)
  return path
}

/** Reads the whole file into a new folder. Only when this has returned is the content known to be whole. */
export async function unpackArchive(file: string, folder: string, signal?: AbortSignal): Promise<Manifest> {
  const tar = extract()
  const links = new Map<string, string>()
  let manifest: Manifest | undefined

  async function unpack(): Promise<void> {
    for await (const entry of tar) {
      const { name, type, size = 0, mode = 0, linkname } = entry.header
      if (!manifest) {
        if (name !== MANIFEST || size > MAX_MANIFEST_BYTES) throw damaged(`it does not begin with ${MANIFEST}`)
        const chunks: Buffer[] = []
        for await (const chunk of entry) chunks.push(chunk as Buffer)
        manifest = parseManifest(Buffer.concat(chunks).toString())
        continue
      }
      const path = join(folder, placeOf(name))
      await mkdir(type === 'directory' ? path : dirname(path), { recursive: true, mode: 0o700 })
      if (type === 'file') await pipeline(entry, createWriteStream(path, { flags: 'wx', mode: (mode & 0o100) | 0o600 }))
      else entry.resume()
      if (type === 'symlink' && linkname) links.set(path, linkname)
    }
  }

  const unpacked = unpack()
  const read = pipeline(createReadStream(file), createGunzip(), tar, { signal })
  const failures = (await Promise.allSettled([unpacked, read])).flatMap((result) =>
    result.status === 'rejected' ? [result.reason as NodeJS.ErrnoException] : [],
  )
  signal?.throwIfAborted()
  // A full disk is no fault of the file's.
  const ours = failures.find((error) => error instanceof Refusal || (error.syscall && error.code !== 'EEXIST'))
  if (ours) throw ours
  if (failures.length > 0 || !manifest) throw damaged(messageOf(failures.at(-1) ?? 'it is empty'))
  // Links come last, so that nothing is written through one.
  for (const [path, target] of links) await symlink(target, path)
  return manifest
}
