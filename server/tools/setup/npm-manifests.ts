import type { Repository, TreeEdit } from '../../projects/repository.ts'
import { MODE } from '../../projects/trees.ts'
import type { Files } from '../../projects/files.ts'
import { posix } from 'node:path'
import { parentOf } from '../paths.ts'

export const NPM_MANIFEST = /(^|\/)package\.json$/
const NPM_LOCKFILES = ['package-lock.json', 'npm-shrinkwrap.json', 'pnpm-lock.yaml', 'yarn.lock']
const MAX_MANIFEST_BYTES = 50 * 2 ** 20
/** Under this key package managers keep the scripts where they are, and run none of them. */
const DISARMED = 'threadsmith:scripts'

export function parseManifest(bytes: Buffer | null): Record<string, unknown> | undefined {
  try {
    return { ...JSON.parse(new TextDecoder().decode(bytes ?? undefined)) }
  } catch {
    return undefined
  }
}

function disarm(bytes: Buffer): Buffer {
  const manifest = parseManifest(bytes)
  if (!manifest || !('scripts' in manifest)) return bytes
  const text = bytes.toString()
  const entries = Object.entries(manifest).map(([key, value]) => [key === 'scripts' ? DISARMED : key, value])
  const json = JSON.stringify(Object.fromEntries(entries), null, /^[ \t]+/m.exec(text)?.[0])
  return Buffer.from(`${json}\n`.replaceAll('\n', text.includes('\r\n') ? '\r\n' : '\n'))
}

/**
 * Runs an install with the project's own scripts, which a model can edit, out of effect. Gives the manifests and
 * lockfiles that it changed.
 */
export async function withoutScripts(
  repository: Repository,
  tree: string,
  files: Files,
  install: () => Promise<void>,
): Promise<TreeEdit[]> {
  const all = (await repository.list(tree)).filter(({ mode }) => mode !== MODE.link)
  const manifests = all.filter(({ path }) => NPM_MANIFEST.test(path))
  const lockPaths = new Set(
    manifests.flatMap(({ path }) => NPM_LOCKFILES.map((name) => posix.join(parentOf(path), name))),
  )
  const watched = [...manifests, ...all.filter(({ path }) => lockPaths.has(path))]
  const before = await repository.blobs(watched.map(({ oid }) => oid))
  for (const [index, { path }] of manifests.entries()) await files.write(path, (before[index] = disarm(before[index]!)))

  await install()

  const edits: TreeEdit[] = []
  for (const [index, { path, mode }] of watched.entries()) {
    const after = await files.read(path, MAX_MANIFEST_BYTES)
    if (!after || after.equals(before[index]!)) continue
    const bytes = Buffer.from(after.toString().replace(`"${DISARMED}"`, '"scripts"'))
    edits.push({ path, mode, oid: await repository.writeBlob(bytes) })
  }
  return edits
}
