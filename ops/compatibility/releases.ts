import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { packagePath } from '../../server/config/package-root.ts'
import type { Surface } from './surface.ts'

export const RELEASES = packagePath('ops/compatibility/releases')
/** Stands in the stored data for the git host of the day. */
export const HOST_MARK = 'git-host.invalid'
export const FIXED_SUM = 'export function add(a, b) {\n  return a + b\n}\n'

/** What a release's server knew and said when its data was backed up. */
export interface Known {
  member: { email: string; token: string }
  projectId: string
  /** The session whose plan waits. */
  waiting: string
  /** By route, as the admin got them. */
  answers: Record<string, unknown>
}

export function listReleases(): string[] {
  return readdirSync(RELEASES)
}

export function readRecord(release: string, name: 'surface'): Surface
export function readRecord(release: string, name: 'known'): Known
export function readRecord(release: string, name: string): unknown {
  return JSON.parse(readFileSync(join(RELEASES, release, `${name}.json`), 'utf8'))
}

/** Changes the text of every row of an unpacked backup. */
export function replaceInRows(backup: string, from: string, to: string): void {
  for (const name of readdirSync(join(backup, 'database'), { recursive: true, encoding: 'utf8' })) {
    const path = join(backup, 'database', name)
    if (name.endsWith('.jsonl')) writeFileSync(path, readFileSync(path, 'utf8').replaceAll(from, to))
  }
}
