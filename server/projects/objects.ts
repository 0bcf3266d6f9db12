// Git's two ways to keep an object, loose and in a pack, as gitformat-pack(5) gives them.
import { createHash, randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, rename, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { deflate, deflateSync } from 'node:zlib'

const PACKED_TYPE = { tree: 2, blob: 3 }
/** Below this, handing the work to a thread takes longer than doing it. */
const SMALL_BYTES = 16_384

export interface GitObject {
  type: keyof typeof PACKED_TYPE
  oid: string
  bytes: Buffer
}

function headerOf({ type, bytes }: Omit<GitObject, 'oid'>): Buffer {
  return Buffer.from(`${type} ${bytes.length}\0`)
}

async function compress(bytes: Buffer): Promise<Buffer> {
  return bytes.length < SMALL_BYTES ? deflateSync(bytes, { level: 1 }) : promisify(deflate)(bytes, { level: 1 })
}

export function objectOf(type: GitObject['type'], bytes: Buffer): GitObject {
  return { type, bytes, oid: createHash('sha1').update(headerOf({ type, bytes })).update(bytes).digest('hex') }
}

export async function writeLoose(folder: string, object: GitObject): Promise<void> {
  const path = join(folder, object.oid.slice(0, 2), object.oid.slice(2))
  if (existsSync(path)) return
  const temporary = join(folder, `tmp_${randomUUID()}`)
  if (!existsSync(dirname(path))) await mkdir(dirname(path), { recursive: true })
  await writeFile(temporary, await compress(Buffer.concat([headerOf(object), object.bytes])))
  await rename(temporary, path)
}

/** The type with the size's lowest four bits, then seven bits a byte. The top bit says that another byte follows. */
function packedHeader({ type, bytes: { length } }: GitObject): Buffer {
  const header = [(PACKED_TYPE[type] << 4) | (length & 0xf)]
  for (let rest = length >>> 4; rest > 0; rest >>>= 7) header.push(rest & 0x7f)
  return Buffer.from(header.map((byte, index) => (index < header.length - 1 ? byte | 0x80 : byte)))
}

export async function packOf(objects: GitObject[]): Promise<Buffer> {
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0')
  header.writeUInt32BE(objects.length, 8)
  const entries = await Promise.all(objects.map(async (object) => [packedHeader(object), await compress(object.bytes)]))
  const pack = Buffer.concat([header, ...entries.flat()])
  return Buffer.concat([pack, createHash('sha1').update(pack).digest()])
}
