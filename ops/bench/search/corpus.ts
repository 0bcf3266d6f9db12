// What the search and context benchmarks share.
import { cpSync, mkdtempSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { loadavg } from 'node:os'
import { basename, join } from 'node:path'
import { packagePath } from '../../../server/config/package-root.ts'
import type { IndexStatus } from '../../../server/protocol/search.ts'
import { type Client, until } from '../../testing/client.ts'
import { commitFiles, createTestRepository } from '../../testing/repository.ts'

/** What is measured when no corpus is given: this project's server, with model-labelled queries. */
export const OWN_CORPUS = packagePath('server')
export const OWN_CASES = join(import.meta.dirname, 'cases.jsonl')

export interface Case {
  query: string
  /** The right answer. */
  file: string
}

export function readCases(path: string): Case[] {
  return readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Case)
}

/** A repository that holds the corpus under its folder's name; further copies lie under `copy-N/`. */
export function corpusRepository(parent: string, corpus: string, extension: string, copies = 1): string {
  const repo = createTestRepository(mkdtempSync(join(parent, 'corpus-')), {})
  const filter = (path: string): boolean => statSync(path).isDirectory() || path.endsWith(extension)
  for (let copy = 0; copy < copies; copy++)
    cpSync(corpus, join(repo, copy === 0 ? '' : `copy-${copy}`, basename(corpus)), {
      recursive: true,
      filter: (path) =>
        !/(^|\/)(\.git|node_modules)$/.test(path) &&
        statSync(path, { throwIfNoEntry: false }) !== undefined &&
        filter(path),
    })
  commitFiles(repo, {})
  return repo
}

export function filesIn(folder: string, extension: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith(extension))
    .sort()
}

export function indexReaches(
  client: Client,
  id: string,
  states: IndexStatus['state'][],
  everyMs = 200,
): Promise<IndexStatus> {
  const probe = async (): Promise<IndexStatus | false> => {
    await new Promise((resolve) => setTimeout(resolve, everyMs))
    const { index } = await client.ok<{ index: IndexStatus }>(`GET /api/projects/${id}`)
    if (index.problem) throw new Error(index.problem)
    return states.includes(index.state) && index
  }
  return until('the index', probe, 4 * 3_600_000)
}

export function printLoad(): void {
  console.log(
    `Load average: ${loadavg()
      .map((load) => load.toFixed(1))
      .join(', ')}`,
  )
}
